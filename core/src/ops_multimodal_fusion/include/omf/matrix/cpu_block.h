// The CPU's operations on blocks. block.h says what each does.
#pragma once

#include "omf/matrix/block.h"
#include "omf/matrix/cpu_lanes.h"

namespace omf::matrix {

template <class V>
struct CpuPlace {
  using Value = V;
  static constexpr bool kOnCpu = true;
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

// A member named `any` would hide the lanes' own.
template <class Mask>
OMF_INLINE bool any_lane(const Mask& mask) {
  return any(mask);
}

// That of a batch, or of cpu_lone.h.
template <class P>
concept OnCpu = P::kOnCpu;

namespace detail {

// Each entry x becomes change(x, i, j).
template <OnCpu P, class F>
OMF_INLINE void update(const Block<P> a, const F& change) {
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) a.set(i, j, change(a(i, j), i, j));
  }
}

template <OnCpu P, class V = typename P::Value>
OMF_INLINE void subtract_by_entries(const Block<P> a, const Block<P> column, const Block<P> row) {
  for (int32_t i = 0; i < a.rows; ++i) {
    const V weight = -column(i);
    update(a.row(i), [&](const V& x, int32_t, int32_t j) { return fma(weight, row(0, j), x); });
  }
}

template <OnCpu P, class V = typename P::Value>
OMF_INLINE V largest_by_entries(const Block<P> a) {
  V of_all(0);
  for (int32_t i = 0; i < a.rows; ++i) {
    V of_row(0);  // so that rows need not wait for each other
    for (int32_t j = 0; j < a.columns; ++j) of_row = max(of_row, abs(a(i, j)));
    of_all = max(of_all, of_row);
  }
  return of_all;
}

}  // namespace detail

template <OnCpu P, class V = typename P::Value>
OMF_INLINE void fill(const Block<P> a, typename P::Value::Scalar value) {
  detail::update(a, [&](const V&, int32_t, int32_t) { return V(value); });
}

template <OnCpu P, class V = typename P::Value>
OMF_INLINE void copy(const Block<P> to, const Block<P> from) {
  detail::update(to, [&](const V&, int32_t i, int32_t j) { return from(i, j); });
}

template <OnCpu P, class V>
OMF_INLINE void add(const Block<P> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x + value; });
}

template <OnCpu P, class V>
OMF_INLINE void multiply(const Block<P> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x * value; });
}

template <class V>
OMF_INLINE void divide(const CpuBlock<V> a, const V& value) {
  detail::update(a, [&](const V& x, int32_t, int32_t) { return x / value; });
}

template <class V>
OMF_INLINE void subtract_outer(const CpuBlock<V> a, const CpuBlock<V> column,
                               const CpuBlock<V> row) {
  detail::subtract_by_entries(a, column, row);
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
  return detail::largest_by_entries(a);
}

// True where a solver's loops unroll.
template <class V>
OMF_INLINE bool prefers_outer_products(const CpuBlock<V>& a) {
  return __builtin_constant_p(a.rows);
}

}  // namespace omf::matrix
