// The CPU's operations on rows. rotation.h says what each does.
#pragma once

#include "omf/matrix/cpu_block.h"

namespace omf::op_eigh {

using matrix::CpuBlock;

template <class V>
OMF_INLINE void mix(const CpuBlock<V> x, const CpuBlock<V> y, const V c, const V s, const V t) {
  for (int32_t j = 0; j < x.columns; ++j) {
    V of_x = x(0, j), of_y = y(0, j);
    x.set(0, j, fma(s, of_y, c * of_x));
    y.set(0, j, fma(t, of_x, c * of_y));
  }
}

}  // namespace omf::op_eigh
