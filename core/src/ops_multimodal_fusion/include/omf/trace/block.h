// Blocks (omf/matrix/block.h) of lanes that record. They take the CPU's operations, which go entry
// by entry, but for those below. Each rounds as it does on tiles.
#pragma once

#include "omf/trace/lanes.h"

#include "omf/matrix/cpu_block.h"

namespace omf::matrix {

using npu::Traced;

template <>
struct CpuPlace<Traced> {
  using Value = Traced;
  static constexpr bool kOnCpu = true;
  Traced* entry;

  CpuPlace operator+(int32_t entries) const { return {entry + entries}; }
  Traced load() const { return *entry; }
  void store(const Traced& value) const { *entry = value; }
};

using TracedPlace = CpuPlace<Traced>;
using TracedBlock = Block<TracedPlace>;

inline Traced exponent_of(const Traced& x) {
  return Traced({"to_float"}, Traced({"shr", {24}}, Traced({"shl", {1}}, x))) - 127.0f;
}

inline Traced two_to(const Traced& exponent) {
  return Traced({"shl", {23}}, Traced({"to_integer"}, exponent + 127.0f));
}

inline bool prefers_outer_products(const TracedBlock&) { return true; }

inline void add_product(const TracedBlock& c, const TracedBlock& a, const TracedBlock& b) {
  for (int32_t k = 0; k < a.columns; ++k) {
    detail::update(c, [&](const Traced& x, int i, int j) { return fma(a(i, k), b(k, j), x); });
  }
}

inline void subtract_product(const TracedBlock& c, const TracedBlock& a, const TracedBlock& b) {
  for (int32_t k = 0; k < a.columns; ++k) subtract_outer(c, a.column(k), b.row(k));
}

namespace detail {

// Term i, once `count` terms have been folded to `left` in the order of npu_rows.h.
template <class Term, class Join>
Traced folded(const Term& term, const Join& join, int32_t count, int32_t left = 1, int32_t i = 0) {
  if (count <= left) return term(i);
  int32_t before = count;
  while (before - before / 2 > left) before -= before / 2;
  const Traced own = folded(term, join, count, before, i);
  return i < before / 2 ? join(own, folded(term, join, count, before, i + left)) : own;
}

}  // namespace detail

inline Traced dot(const TracedBlock& x, const TracedBlock& y) {
  return detail::folded([&](int32_t j) { return x(0, j) * y(0, j); },
                        [](const Traced& a, const Traced& b) { return a + b; }, x.columns);
}

inline Traced largest(const TracedBlock& a) {
  return detail::folded([&](int32_t t) { return abs(a(t / a.columns, t % a.columns)); },
                        [](const Traced& x, const Traced& y) { return max(x, y); },
                        a.rows * a.columns);
}

inline void swap_rows(const TracedBlock& a, int32_t k, const Traced& other, int32_t first) {
  for (int32_t i = first; i < a.rows; ++i) {
    for (int32_t j = 0; i != k && j < a.columns; ++j) {
      const npu::TracedMask chosen = other == float(i);
      const Traced own = a(i, j);
      a.set(i, j, select(chosen, a(k, j), own));
      a.set(k, j, select(chosen, own, a(k, j)));
    }
  }
}

}  // namespace omf::matrix
