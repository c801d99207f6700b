// For a matrix that is solved on its own: copying it into columns, and finding its scale.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <type_traits>

#include "kernel/cpu_problem.h"

namespace omf::op_svd {

template <class T>
void copy_to_columns(const Strided<const T>& a, T* out, int64_t stride) {
  const int64_t m = a.rows, n = a.columns, down = a.down;
  constexpr int64_t kRows = 128;  // at a time, so that a row-major source stays in cache
  for (int64_t top = 0; top < m; top += kRows) {
    const int64_t rows = std::min(kRows, m - top);
    for (int64_t j = 0; j < n; ++j) {
      const T* __restrict from = &a(top, j);
      T* __restrict to = out + j * stride + top;
#pragma GCC unroll 4
      for (int64_t i = 0; i < rows; ++i) to[i] = from[i * down];
    }
  }
}

// The largest power of two not above the largest entry, kept where it and its reciprocal are both
// normal. NaN if an entry is not finite.
template <class T>
T unit_of(const T* columns, int64_t m, int64_t n, int64_t stride) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int kFraction = Limits<T>::kMantissaBits, kTop = 2 * Limits<T>::kExponentBias + 1;
  int32_t exponent = 1;
  for (const T* column = columns; column < columns + n * stride; column += stride) {
    for (int64_t i = 0; i < m; ++i) {
      exponent = std::max(exponent, int32_t(std::bit_cast<Bits>(column[i]) >> kFraction) & kTop);
    }
  }
  if (exponent == kTop) return Limits<T>::kNan;
  return std::bit_cast<T>(Bits(std::min(exponent, kTop - 2)) << kFraction);
}

}  // namespace omf::op_svd
