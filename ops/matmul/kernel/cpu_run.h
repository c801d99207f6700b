// Products C = A B that lie evenly spaced in memory, which is what each method takes.
#pragma once

#include <cstdint>

namespace omf::op_matmul {

// Strides are in elements. `step` leads to the next product's matrix.
template <class T>
struct Factor {
  const T* first;
  int64_t down, across, step;

  Factor transposed() const { return {first, across, down, step}; }
};

// A is m x k and B is k x n. The matrices C are dense and row-major.
template <class T>
struct Run {
  int64_t count, m, k, n;
  Factor<T> a, b;
  T* c;

  // The transposed products, which for a vector C are the same in memory.
  Run turned() const { return {count, n, k, m, b.transposed(), a.transposed(), c}; }

  // Without the first `done` products.
  Run after(int64_t done) const {
    Run rest = *this;
    rest.count -= done, rest.c += done * m * n;
    rest.a.first += done * a.step, rest.b.first += done * b.step;
    return rest;
  }
};

}  // namespace omf::op_matmul
