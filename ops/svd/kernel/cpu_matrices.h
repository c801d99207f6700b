// The matrices of a batch that are being solved, one in each lane: reading, scaling and writing.
#pragma once

#include "kernel/cpu_batch.h"
#include "kernel/rotation.h"
#include "omf/matrix/cpu_transfer.h"
#include "omf/matrix/scaling.h"

namespace omf::svd {

using matrix::Axis;

template <class V>
struct Group {
  using T = typename V::Scalar;

  int64_t first;
  int count;        // spare lanes repeat the last matrix
  V unit{};         // what kScale stands for
  V least_entry{};  // of those that are not zero
  V poison{};       // NaN or +0, added to every output

  // Brings the largest entry to about kScale. A matrix that holds NaN or inf is solved as zero.
  template <class Size>
  OMF_INLINE void scale(V* columns, Size m, Size n, int stride) {
    V largest(T(0)), least(Limits<T>::kMax), sum(T(0));
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) {
        const V x = columns[j * stride + i];
        largest = max(largest, abs(x));
        least = min(least, select(x == T(0), Limits<T>::kMax, abs(x)));
        sum = sum + x * T(0);
      }
    }
    const auto finite = sum == T(0);
    const V exponent = matrix::normal_exponent(select(finite, largest, T(1)));
    const V inverse = matrix::two_to(-exponent);
    unit = matrix::two_to(exponent);
    least_entry = least;
    poison = select(finite, T(0), V(Limits<T>::kNan));
    for (int j = 0; j < n; ++j) {
      V* column = columns + j * stride;
      for (int i = 0; i < m; ++i) column[i] = select(finite, column[i] * inverse * T(kScale), T(0));
    }
  }

  // An element of the batch has `parts` numbers, of which this reads the one at `data`.
  OMF_INLINE void read(V* to, const T* data, const matrix::BatchWalk& walk, const Axis& down,
                       const Axis& across, int parts = 1) const {
    const T* matrices[V::kSize];
    walk.locate(data, first, count, matrices);
    for (const T*& matrix : matrices) matrix += (matrix - data) * (parts - 1);
    matrix::gather(to, matrices, down, across);
  }

  // To a dense batch whose matrices hold `size` numbers. The values are poisoned in place.
  OMF_INLINE void write(V* values, T* data, int64_t size, const Axis& down,
                        const Axis& across = {1, 0, 0}) const {
    for (int j = 0; j < across.size; ++j) {
      V* column = values + j * across.step;
      for (int i = 0; i < down.size; ++i) column[i * down.step] = column[i * down.step] + poison;
    }
    T* matrices[V::kSize];
    matrix::BatchWalk(size).locate(data, first, count, matrices);
    matrix::scatter<V>(values, matrices, down, across);
  }
};

// Calls solve(first, count) on each group of matrices [begin, end).
template <class V, class Solver>
void solve_groups(Solver&& solver, int64_t begin, int64_t end) {
  for (int64_t first = begin; first < end; first += V::kSize) {
    solver.solve(first, int(std::min<int64_t>(V::kSize, end - first)));
  }
}

}  // namespace omf::svd
