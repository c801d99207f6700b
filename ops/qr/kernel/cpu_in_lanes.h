// What householder.h asks of a back end, for problems that share the CPU's lanes.
#pragma once

#include "omf/matrix/cpu_block.h"

namespace omf::op_qr {

// Each row's sum goes by halves, so that a single row need not wait for it.
template <int kRows, class V>
OMF_INLINE void reflect_in_lanes(V* rows, int64_t down, int64_t across, V* v, int32_t length,
                                 const V& weight) {
  using Place = matrix::CpuPlace<V>;
  V shares[kRows], others[kRows];
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) shares[i] = Place{rows + i * down}.load(), others[i] = V(0);
  int32_t j = 1;
  V* column = rows + across;
  const auto add_terms = [&](V(&sums)[kRows]) __attribute__((always_inline)) {
    const V own = Place{v + j++}.load();
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) sums[i] = fma(own, Place{column + i * down}.load(), sums[i]);
    column += across;
  };
  while (j + 1 < length) add_terms(others), add_terms(shares);
  if (j < length) add_terms(others);

#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) shares[i] = (shares[i] + others[i]) * -weight;
  for (j = 0, column = rows; j < length; ++j, column += across) {
    const V own = Place{v + j}.load();
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      const Place entry{column + i * down};
      entry.store(fma(shares[i], own, entry.load()));
    }
  }
}

// It replaces householder.h's, and keeps the rows' shares in registers.
template <class V>
OMF_SELDOM void reflect(const matrix::CpuBlock<V>& a, const matrix::CpuBlock<V>& v, const V& weight,
                        const matrix::CpuBlock<V>&) {
  constexpr int kRows = V::kRegisters > 1 ? 2 : 4;
  const auto from = [&](int32_t i) { return a.place(i).entry; };
  int32_t i = 0;
  for (; i + kRows <= a.rows; i += kRows) {
    reflect_in_lanes<kRows>(from(i), a.down, a.across, v.first.entry, a.columns, weight);
  }
  for (; i < a.rows; ++i) {
    reflect_in_lanes<1>(from(i), a.down, a.across, v.first.entry, a.columns, weight);
  }
}

template <class V>
OMF_SELDOM V place_of_size(const matrix::CpuBlock<V> row, const V size) {
  V place(0);
  for (int32_t j = row.columns - 1; j > 0; --j) {
    place = select(abs(row(0, j)) == size, typename V::Scalar(j), place);
  }
  return place;
}

template <class V>
OMF_SELDOM void swap_columns(const matrix::CpuBlock<V> a, const V other) {
  for (int32_t j = 1; j < a.columns; ++j) {
    const auto chosen = other == typename V::Scalar(j);
    for (int32_t i = 0, rows = any(chosen) ? a.rows : 0; i < rows; ++i) {
      const V first = a(i, 0), own = a(i, j);
      a.set(i, 0, select(chosen, own, first));
      a.set(i, j, select(chosen, first, own));
    }
  }
}

}  // namespace omf::op_qr
