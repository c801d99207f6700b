// What the binding may ask of the solver.
#pragma once

#include "kernel/size_limits.h"
#include "omf/matrix/task.h"

namespace omf::eigh {

enum Input { kMatrix };             // only its lower triangle counts
enum Output { kValues, kVectors };  // a vector in each row

// kDifferentiate is for the CPU alone. Its input kMatrix holds the eigenvectors.
enum Option { kDecompose, kDifferentiate };
constexpr int kOfVectors = 1;  // input: the gradient in the eigenvectors
constexpr int kRows = 2;       // input: the eigenvalues, their gradients and their groups
constexpr int kGradient = 0;   // output

constexpr matrix::Needs needs_of(int32_t n) {
  return n <= kMaxJacobiOrder
             ? matrix::Needs{n * n + 2 * n, 16}
             : matrix::Needs{.blocks = n * n + 3 * n, .live_tiles = 20, .seldom_used = n * n};
}

}  // namespace omf::eigh
