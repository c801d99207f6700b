// The CPU's operations on rows. rotation.h says what each does.
#pragma once

#include "omf/matrix/cpu_block.h"

namespace omf::op_eigh {

using matrix::CpuBlock;

// By fours, since the rounding of a long run of like terms piles up.
template <class V>
OMF_INLINE V dot(const CpuBlock<V> x, const CpuBlock<V> y) {
  V sum(0);
  int32_t j = 0;
  for (; j < x.columns % 4; ++j) sum = fma(x(0, j), y(0, j), sum);
  for (; j < x.columns; j += 4) {
    sum = sum + (fma(x(0, j), y(0, j), x(0, j + 1) * y(0, j + 1)) +
                 fma(x(0, j + 2), y(0, j + 2), x(0, j + 3) * y(0, j + 3)));
  }
  return sum;
}

template <class V>
OMF_INLINE void weigh_rows(const CpuBlock<V> y, const CpuBlock<V> x, const CpuBlock<V> a) {
  for (int32_t j = 0; j < a.columns; ++j) y.set(0, j, dot(x, a.column(j).transposed()));
}

template <class V>
OMF_INLINE void mix(const CpuBlock<V> x, const CpuBlock<V> y, const V c, const V s, const V t) {
  for (int32_t j = 0; j < x.columns; ++j) {
    V of_x = x(0, j), of_y = y(0, j);
    x.set(0, j, fma(s, of_y, c * of_x));
    y.set(0, j, fma(t, of_x, c * of_y));
  }
}

}  // namespace omf::op_eigh
