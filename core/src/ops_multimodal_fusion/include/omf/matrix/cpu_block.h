// The CPU's operations on blocks. block.h says what each does.
#pragma once

#include "omf/matrix/block.h"
#include "omf/matrix/cpu_lanes.h"

namespace omf::matrix {

template <class V>
struct CpuPlace {
  using Value = V;
  V* entry;

  OMF_INLINE CpuPlace operator+(int32_t entries) const { return {entry + entries}; }
  // By registers: GCC copies a struct of several in halves, and a load of the whole then stalls.
  OMF_INLINE V load() const {
    V value;
    for (int r = 0; r < V::kRegisters; ++r) value.registers[r] = entry->registers[r];
    return value;
  }
  OMF_INLINE void store(const V& value) const {
    for (int r = 0; r < V::kRegisters; ++r) entry->registers[r] = value.registers[r];
  }
};

template <class V>
using CpuBlock = Block<CpuPlace<V>>;

namespace detail {

// Each entry x becomes change(x, i, j).
template <class V, class F>
OMF_INLINE void update(const CpuBlock<V> a, const F& change) {
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) a.set(i, j, change(a(i, j), i, j));
  }
}

}  // namespace detail

template <class V>
OMF_INLINE void fill(const CpuBlock<V> a, typename V::Scalar value) {
  detail::update(a, [&](const V&, int32_t, int32_t) { return V(value); });
}

template <class V>
OMF_INLINE void copy(const CpuBlock<V> to, const CpuBlock<V> from) {
  detail::update(to, [&](const V&, int32_t i, int32_t j) { return from(i, j); });
}

template <class V>
OMF_INLINE void add(const CpuBlock<V> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x + value; });
}

template <class V>
OMF_INLINE void multiply(const CpuBlock<V> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x * value; });
}

template <class V>
OMF_INLINE void divide(const CpuBlock<V> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x / value; });
}

template <class V>
OMF_INLINE void subtract_outer(const CpuBlock<V> a, const CpuBlock<V> column,
                               const CpuBlock<V> row) {
  for (int32_t i = 0; i < a.rows; ++i) {
    V weight = -column(i);
    detail::update(a.row(i),
                   [&](const V& x, int32_t, int32_t j) { return fma(weight, row(0, j), x); });
  }
}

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
OMF_INLINE V largest(const CpuBlock<V> a) {
  V of_all(0);
  for (int32_t i = 0; i < a.rows; ++i) {
    V of_row(0);  // so that rows need not wait for each other
    for (int32_t j = 0; j < a.columns; ++j) of_row = max(of_row, abs(a(i, j)));
    of_all = max(of_all, of_row);
  }
  return of_all;
}

// True where a solver's loops unroll.
template <class V>
OMF_INLINE bool prefers_outer_products(const CpuBlock<V>& a) {
  return __builtin_constant_p(a.rows);
}

}  // namespace omf::matrix
