// Scales matrices in lanes to where Jacobi's squares fit, and sets aside those that are not finite.
#pragma once

#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"
#include "omf/matrix/scaling.h"

namespace omf::op_svd {

using matrix::CpuBlock;

// The solvers keep each column's entries together, and columns `stride` apart.
template <class V>
OMF_INLINE CpuBlock<V> by_columns(V* entries, int rows, int columns, int stride) {
  return {{entries}, rows, columns, 1, stride};
}

template <class V>
struct Scaling {
  using T = typename V::Scalar;

  V unit;         // what kScale stands for
  V least_entry;  // of those that are not zero
  V poison;       // NaN or +0, added to every output

  // Brings the largest entry to about kScale. A matrix that holds NaN or inf is solved as zero.
  template <class Size>
  OMF_INLINE Scaling(V* columns, Size m, Size n, int stride) {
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
    least_entry = select(finite, least, Limits<T>::kMax);
    poison = select(finite, T(0), V(Limits<T>::kNan));
    for (int j = 0; j < n; ++j) {
      V* column = columns + j * stride;
      for (int i = 0; i < m; ++i) column[i] = select(finite, column[i] * inverse * T(kScale), T(0));
    }
  }

  // Changes `x` in place.
  OMF_INLINE CpuBlock<V> poisoned(const CpuBlock<V> x) const {
    add(x, poison);
    return x;
  }
};

}  // namespace omf::op_svd
