// Scales rows and columns of extreme size by powers of two, so that nothing overflows or underflows
// on the way to a result that fits. A line of ordinary size gets a shift of 0, so a lane keeps its
// bits whether or not a neighbour needs this.
#pragma once

#include "omf/linalg/scaling.h"

namespace omf::lu {

// A line is ordinary if its largest entry is within 2^kOrdinary of 1, either way. Elimination can
// double entries at each step, and substitution multiply them by the condition number. Both still
// fit from 2^kHighest.
template <class T>
struct Range {
  static constexpr int kOrdinary = sizeof(T) == 4 ? 30 : 250;
  static constexpr T kLargestOrdinary = T(sizeof(T) == 4 ? 0x1p30 : 0x1p250);
  static constexpr int kHighest = sizeof(T) == 4 ? 96 : 900;
  static constexpr T kLargestAdjugate = T(sizeof(T) == 4 ? 0x1p76 : 0x1p700);
};

// The least and the greatest size among lines that are not zero.
template <class V>
struct Extremes {
  using T = typename V::Scalar;
  V least, most;

  OMF_INLINE void include(const V& size) {
    least = min(least, select(size == T(0), least, size));
    most = max(most, size);
  }
  template <class B>
  OMF_INLINE void include_rows(const B& a) {
    for (int32_t i = 0; i < a.rows; ++i) include(largest(a.row(i)));
  }
  OMF_INLINE auto are_out_of_range() const {
    constexpr T kMost = Range<T>::kLargestOrdinary, kLeast = 1 / kMost;
    return (least < kLeast) | (most > kMost);
  }
};

template <class Group>
OMF_INLINE auto no_extremes(Group& group) {
  using V = typename Group::Value;
  return Extremes<V>{group.splat(Limits<typename V::Scalar>::kMax), group.splat(0)};
}

constexpr float kExponentOfZero = -1e5f;

template <class V>
OMF_INLINE V size_exponent(const V& x) {
  using T = typename V::Scalar;
  return select(x == T(0), T(kExponentOfZero), linalg::exponent_of(x));
}

// The least shift that brings a line's exponent to between -kOrdinary and `highest`.
template <class V, class Highest>
OMF_INLINE V line_shift(const V& exponent, const Highest& highest) {
  using T = typename V::Scalar;
  const V shift = min(max(exponent, T(-Range<T>::kOrdinary)), highest) - exponent;
  return select(exponent > T(kExponentOfZero / 2), shift, T(0));
}

// Finds the columns' shifts, given the rows', and applies both. Sizes are compared as exponents,
// because an entry that its row's shift alone would flush may be the largest of its column.
template <class B, class Highest>
OMF_SELDOM void shift_columns(const B a, const B of_rows, const B of_columns,
                              const Highest highest) {
  for (int32_t j = 0; j < a.columns; ++j) {
    auto exponent = size_exponent(a(0, j)) + of_rows(0);
    for (int32_t i = 1; i < a.rows; ++i) {
      exponent = max(exponent, size_exponent(a(i, j)) + of_rows(i));
    }
    of_columns.set(j, 0, line_shift(exponent, highest));
  }
  linalg::shift_entries(a, of_rows, of_columns);
}

template <class B>
struct Shifts {
  B rows, columns, right_sides;
};

// Scaling rows changes the pivots, so it is not for factors that the caller gets.
template <class B>
OMF_SELDOM void equilibrate(const B a, const Shifts<B> shifts, bool rows_too) {
  using T = typename B::Value::Scalar;
  fill(shifts.rows, 0);
  for (int32_t i = 0; rows_too && i < a.rows; ++i) {
    // All the way to 1, which leaves a right side the most room.
    const auto exponent = size_exponent(largest(a.row(i)));
    const auto is_ordinary = line_shift(exponent, T(Range<T>::kOrdinary)) == T(0);
    shifts.rows.set(i, 0, select(is_ordinary, T(0), -exponent));
  }
  shift_columns(a, shifts.rows, shifts.columns, T(Range<T>::kHighest));
}

// For the equilibrated a. Substitution multiplies its large rows by what its small ones gave, so
// their ratio comes out of the range that b may use.
template <class Group, class B>
OMF_INLINE void equilibrate_right_side(Group& group, const B& a, const B& b,
                                       const Shifts<B>& shifts) {
  using T = typename B::Value::Scalar;
  auto sizes = no_extremes(group);
  sizes.include_rows(a);
  const auto ratio = max(linalg::exponent_of(sizes.most) - linalg::exponent_of(sizes.least), T(0));
  shift_columns(b, shifts.rows, shifts.right_sides, T(Range<T>::kHighest) - ratio);
}

template <class B>
OMF_INLINE B column_of_u(const B& lu, int32_t j) {
  return lu.column(j).above(j < lu.rows ? j + 1 : lu.rows);
}

// Scaling U's columns scales A's. That shifts the rows of the solution or, for A^T, those of b.
template <class B>
OMF_SELDOM void equilibrate_factors(const B lu, const B b, const Shifts<B> shifts,
                                    bool transposed) {
  using T = typename B::Value::Scalar;
  fill(shifts.rows, 0);
  fill(shifts.columns, 0);
  for (int32_t j = 0; j < lu.columns; ++j) {
    const B column = column_of_u(lu, j);
    const auto shift = line_shift(size_exponent(largest(column)), T(Range<T>::kHighest));
    linalg::shift_all(column, shift);
    (transposed ? shifts.rows : shifts.columns).set(j, 0, shift);
  }
  shift_columns(b, shifts.rows, shifts.right_sides, T(Range<T>::kHighest));
}

}  // namespace omf::lu
