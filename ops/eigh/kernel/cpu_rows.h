// The CPU's operations on rows. rotation.h says what each does.
#pragma once

#include "declared/names.h"
#include "omf/matrix/cpu_group.h"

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

// Two rows at a time share the loads of x and y.
template <class V>
OMF_INLINE void subtract_both_outers(const CpuBlock<V> a, const CpuBlock<V> x,
                                     const CpuBlock<V> y) {
  const auto take_rows = [&]<int kCount>(int32_t top) __attribute__((always_inline)) {
    V of_x[kCount], of_y[kCount];
    for (int i = 0; i < kCount; ++i) of_x[i] = -x(0, top + i), of_y[i] = -y(0, top + i);
    for (int32_t j = 0; j < a.columns; ++j) {
      const V xj = x(0, j), yj = y(0, j);
      for (int i = 0; i < kCount; ++i) {
        a.set(top + i, j, fma(of_y[i], xj, fma(of_x[i], yj, a(top + i, j))));
      }
    }
  };
  if (a.rows % 2) take_rows.template operator()<1>(0);
  for (int32_t i = a.rows % 2; i < a.rows; i += 2) take_rows.template operator()<2>(i);
}

// A matrix that is alone fills every lane, and so does each number found from it. Its rows are
// therefore mixed just as well with their entries side by side in the lanes.
template <class V, int kOrder>
OMF_INLINE CpuBlock<V> pack_rows(const matrix::CpuGroup<V, kOrder>& group, const CpuBlock<V> a) {
  if (kOrder > 0 || group.count() > 1 || a.columns < 8) return a;
  const CpuBlock<V> packed = a.part(0, 0, a.rows, (a.columns - 1) / V::kSize + 1);
  typename V::Scalar row[kMaxOrder + V::kSize] = {};
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) row[j] = a(i, j).registers[0][0];
    for (int32_t j = 0; j < packed.columns; ++j) packed.set(i, j, V::load(row + j * V::kSize));
  }
  return packed;
}

template <class V>
OMF_INLINE void unpack_rows(const CpuBlock<V> packed, const CpuBlock<V> a) {
  if (packed.columns == a.columns) return;
  typename V::Scalar row[kMaxOrder + V::kSize];
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < packed.columns; ++j) packed(i, j).store(row + j * V::kSize);
    for (int32_t j = 0; j < a.columns; ++j) a.set(i, j, V(row[j]));
  }
}

}  // namespace omf::op_eigh
