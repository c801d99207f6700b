// What the binding may ask of the solver.
#pragma once

#include "kernel/size_limits.h"
#include "omf/linalg/task.h"

namespace omf::eigh {

enum Input { kMatrix };             // only its lower triangle counts
enum Output { kValues, kVectors };  // a vector in each row

// kDifferentiate is for the CPU alone. Its input kMatrix holds the eigenvectors.
enum Option { kDecompose, kDifferentiate };
constexpr int kOfVectors = 1;        // input: the gradient in the eigenvectors
constexpr int kValuesAndSlopes = 2;  // input: a row of eigenvalues, then one of their gradients
constexpr int kGradient = 0;         // output

constexpr linalg::Needs needs_of(int32_t n) {
  return n <= kMaxJacobiOrder ? linalg::Needs{n * n + 2 * n, 14} : linalg::Needs{4 * n, 20};
}

}  // namespace omf::eigh
