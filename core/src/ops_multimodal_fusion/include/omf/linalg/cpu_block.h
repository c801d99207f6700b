// The CPU's operations on blocks. block.h says what each does.
#pragma once

#include "omf/linalg/block.h"
#include "omf/linalg/cpu_lanes.h"

namespace omf::linalg {

template <class V>
struct CpuPlace {
  using Value = V;
  V* entry;

  OMF_INLINE CpuPlace operator+(int32_t entries) const { return {entry + entries}; }
  OMF_INLINE V load() const { return *entry; }
  OMF_INLINE void store(const V& value) const { *entry = value; }
};

template <class V>
using CpuBlock = Block<CpuPlace<V>>;

namespace detail {

// Blocks are too small to repay the set-up of an unrolled loop.
template <class V, class F>
OMF_INLINE void for_each_entry(const CpuBlock<V> a, const F& visit) {
#pragma GCC unroll 1
  for (int32_t i = 0; i < a.rows; ++i) {
#pragma GCC unroll 1
    for (int32_t j = 0; j < a.columns; ++j) visit(*a.place(i, j).entry, i, j);
  }
}

}  // namespace detail

template <class V>
OMF_INLINE void fill(const CpuBlock<V> a, typename V::Scalar value) {
  detail::for_each_entry(a, [&](V& x, int32_t, int32_t) { x = value; });
}

template <class V>
OMF_INLINE void copy(const CpuBlock<V> to, const CpuBlock<V> from) {
  detail::for_each_entry(to, [&](V& x, int32_t i, int32_t j) { x = from(i, j); });
}

template <class V>
OMF_INLINE void add(const CpuBlock<V> a, const V value) {
  detail::for_each_entry(a, [&](V& x, int32_t, int32_t) { x = x + value; });
}

template <class V>
OMF_INLINE void multiply(const CpuBlock<V> a, const V value) {
  detail::for_each_entry(a, [&](V& x, int32_t, int32_t) { x = x * value; });
}

template <class V>
OMF_INLINE void divide(const CpuBlock<V> a, const V value) {
  detail::for_each_entry(a, [&](V& x, int32_t, int32_t) { x = x / value; });
}

template <class V>
OMF_INLINE void subtract_outer(const CpuBlock<V> a, const CpuBlock<V> column,
                               const CpuBlock<V> row) {
  for (int32_t i = 0; i < a.rows; ++i) {
    const V weight = -column(i);
    detail::for_each_entry(a.row(i),
                           [&](V& x, int32_t, int32_t j) { x = fma(weight, row(0, j), x); });
  }
}

template <class V>
OMF_INLINE V largest(const CpuBlock<V> a) {
  V most(0);
  detail::for_each_entry(a, [&](V& x, int32_t, int32_t) { most = max(most, abs(x)); });
  return most;
}

template <class V>
OMF_INLINE void swap_rows(const CpuBlock<V> a, int32_t k, const V other, int32_t first) {
  for (int32_t i = first; i < a.rows; ++i) {
    const auto chosen = other == typename V::Scalar(i);
    detail::for_each_entry(a.row(i), [&](V& x, int32_t, int32_t j) {
      const V own = x, of_k = a(k, j);
      a.set(k, j, select(chosen, own, of_k));
      x = select(chosen, of_k, own);
    });
  }
}

}  // namespace omf::linalg
