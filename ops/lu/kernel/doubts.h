// When plain elimination cannot be trusted. Every group takes the first two tests, which are
// cheap, and only a group that fails one takes the last.
#pragma once

#include "kernel/elimination.h"

namespace omf::op_lu {

// With pivots and entries within this factor of 1, what underflows in elimination is below
// rounding.
template <class T>
constexpr T kOrdinary = T(sizeof(T) == 4 ? 0x1p48 : 0x1p400);

// NaN is never within a range.
template <class V>
struct PivotSizes {
  using T = typename V::Scalar;
  V least, greatest, largest_entry;

  // Only a matrix built for it lets the pivots grow to 16 times its largest entry.
  OMF_INLINE auto are_in_range() const {
    constexpr T kLeast = 1 / kOrdinary<T>;
    return (least >= kLeast) & (largest_entry <= kOrdinary<T>)&(greatest <= largest_entry * T(16));
  }
  // Then none is rounding noise, and no row has been lost in the multiples of a larger one.
  OMF_INLINE auto are_alike() const {
    return least > largest_entry * T(kIsFloat<V> ? 0x1p-14f : 0x1p-20f);
  }
};

template <class B, class V>
OMF_INLINE PivotSizes<V> measure_pivots(const B& lu, const V& largest_entry) {
  const B diagonal = lu.diagonal();
  V least = abs(diagonal(0)), greatest = least;
  for (int32_t k = 1; k < diagonal.rows; ++k) {
    const V size = abs(diagonal(k));
    least = min(size, least);
    greatest = max(size, greatest);
  }
  return {least, greatest, largest_entry};
}

template <class V>
struct Kept {
  typename V::Mask pivots;  // none may be nothing but rounding
  typename V::Mask rows;    // none took multiples of others that dwarf it
};

// For any units of the rows, the terms that made pivot k are at most
// (max_j |l_kj| unit_j) (max_j |u_jk| / unit_j). With fitting units, mixed ones alone raise no
// doubt.
template <class B, class V = typename B::Value>
OMF_INLINE Kept<V> judge_in_units(const B& lu, const B& pivots, const B& units) {
  using T = typename V::Scalar;
  permute(pivots, units, false);
  // Rounding leaves about n eps of the terms, and an ill-conditioned minor can magnify that.
  const T noise = T(2 * pivots.rows * pivots.rows) * Limits<T>::kEpsilon;
  auto keeps_pivots = abs(lu(0, 0)) > T(0), keeps_rows = units(0) >= T(0);
  for (int32_t k = 1; k < pivots.rows; ++k) {
    const V pivot = abs(lu(k, k)), unit = units(k);
    V of_row = unit, of_column = pivot / unit;
    for (int32_t j = 0; j < k; ++j) {
      const V other = units(j);
      of_row = max(of_row, abs(lu(k, j)) * other);
      of_column = max(of_column, abs(lu(j, k)) / other);
    }
    keeps_pivots = keeps_pivots & (pivot > of_row * of_column * noise);
    keeps_rows = keeps_rows & (of_row <= unit * T(256));
  }
  return {keeps_pivots, keeps_rows};
}

// A row's unit is its largest entry. A multiplier that is itself noise can hide from that in a
// sparse matrix, so the columns are then brought to one size, and the rows judged again.
template <class B, class V = typename B::Value>
OMF_INLINE Kept<V> judge_factors(const B& a, const B& lu, const B& pivots, const B& units) {
  for (int32_t i = 0; i < a.rows; ++i) units.set(i, 0, largest(a.row(i)));
  Kept<V> kept = judge_in_units(lu, pivots, units);
  fill(units, 0);
  for (int32_t j = 0; j < a.columns; ++j) {
    const V scale = matrix::two_to(-matrix::normal_exponent(largest(a.column(j))));
    for (int32_t i = 0; i < a.rows; ++i) units.set(i, 0, max(units(i), abs(a(i, j)) * scale));
  }
  kept.pivots = judge_in_units(lu, pivots, units).pivots & kept.pivots;
  return kept;
}

}  // namespace omf::op_lu
