// Elimination in wide numbers, for the matrices that doubts.h picks. Nothing in it overflows or
// underflows, and a matrix that is singular on paper meets a pivot of exactly 0.
#pragma once

#include "declared/names.h"
#include "kernel/elimination.h"
#include "omf/matrix/wide.h"

namespace omf::op_lu {

using matrix::kCancelled, matrix::kCancelledInSolution, matrix::kExponentOfZero;
using matrix::Wide, matrix::WideBlock, matrix::wide_block, matrix::widened;

static_assert(kMaxOrder <= 32, "the exponents of zero lines and pivots are chosen for that");

// Far above that of its entries, yet low enough for any number. Sums of 64 are exact.
constexpr float kExponentOfZeroLine = kExponentOfZero / 20;

// The highest of exponents(i, j) - less(j) in row i.
template <class B, class V = typename B::Value>
OMF_INLINE V highest_in_row(const B& exponents, int32_t i, const B& less) {
  V top = max(exponents(i, 0) - less(0), typename V::Scalar(kExponentOfZeroLine));
  for (int32_t j = 1; j < exponents.columns; ++j) top = max(top, exponents(i, j) - less(j));
  return top;
}

// Gives each row the exponent of its largest entry, once the columns are scaled. Returns their sum.
template <class B, class V = typename B::Value>
OMF_SELDOM V fit_rows(const B exponents, const B of_rows, const B of_columns) {
  V sum = splat(of_columns(0), typename V::Scalar(0));
  for (int32_t i = 0; i < exponents.rows; ++i) {
    const V top = highest_in_row(exponents, i, of_columns);
    of_rows.set(i, 0, top);
    sum = sum + top;
  }
  return sum;
}

// The exponents of the rows' units. Scaling the rows to a largest entry of 1 and then the columns
// suits a matrix whose rows are in mixed units, and the reverse one whose columns are. The better
// way leaves the larger determinant, and so has the lower sum of exponents.
template <class B, class V = typename B::Value>
OMF_INLINE void choose_units(const B& exponents, const B& units, const B& others,
                             const B& columns) {
  fill(columns, 0);
  V gain = fit_rows(exponents, others, columns);
  gain = gain + fit_rows(exponents.transposed(), columns, others);
  fill(units, 0);
  gain = gain - fit_rows(exponents.transposed(), columns, units);
  const auto rows_first = gain < fit_rows(exponents, units, columns);
  for (int32_t i = 0; i < exponents.rows; ++i) {
    units.set(i, 0, select(rows_first, others(i), units(i)));
  }
}

// The row of a column's pivot. LAPACK takes the largest entry, but the multiples of one that is
// small for its row swamp smaller rows. So it must be within `slack` bits of the largest in
// `units`.
template <class Place, class B, class V = typename B::Value>
OMF_INLINE V choose_pivot(const WideBlock<Place>& column, const B& units, const V& slack) {
  using T = typename V::Scalar;
  const B exponents = parts_of(column, column.first.exponent);
  const V enough = highest_in_row(exponents.transposed(), 0, units) - slack;
  V row = splat(slack, T(0)), size = row, exponent = splat(slack, T(kExponentOfZero));
  for (int32_t i = 0; i < column.rows; ++i) {
    const V own = exponents(i), own_size = abs(column.place(i).hi.load());
    const auto is_larger = (own > exponent) | ((own == exponent) & (own_size > size));
    const auto is_better = is_larger & (own - units(i) >= enough);
    row = select(is_better, T(i), row);
    size = select(is_better, own_size, size);
    exponent = select(is_better, own, exponent);
  }
  return row;
}

// As `factor`, in the chosen lanes. Each of `lines` has room for a row or a column.
template <class Place, class B, class V = typename B::Value>
OMF_INLINE V factor_widely(const WideBlock<Place>& a, const B& pivots, const V& slack,
                           const B (&lines)[3]) {
  using T = typename V::Scalar;
  const B units = lines[0].above(a.rows);
  choose_units(parts_of(a, a.first.exponent), units, lines[1], lines[2]);
  V info = splat(slack, T(0));
  for (int32_t k = 0; k < pivots.rows; ++k) {
    const auto rest = a.part(k, k, a.rows - k, a.columns - k);
    const V row = choose_pivot(rest.column(0), units.below(k - 1), slack) + T(k);
    pivots.set(k, 0, select(*a.first.chosen, row, pivots(k)));
    swap_rows(a, k, row, k + 1);
    swap_rows(units, k, row, k + 1);
    {
      Wide<V> divisor = a(k, k);
      const auto is_zero = divisor.hi == T(0);
      info = select(is_zero & (info == T(0)), T(k + 1), info);
      divisor.hi = select(is_zero, T(1), divisor.hi);
      divide(rest.column(0).below(0), divisor);
    }
    subtract_outer(rest.below(0).right_of(0), rest.column(0).below(0), rest.row(0).right_of(0));
  }
  return info;
}

// The adjugate is det(A) A^-1 in the limit. So a zero pivot becomes one so small that any term in
// which it does not cancel rounds to 0.
template <class Place>
OMF_INLINE void make_invertible(const WideBlock<Place>& lu) {
  using T = typename Place::Value::Scalar;
  for (int32_t k = 0; k < lu.rows; ++k) {
    const auto pivot = lu(k, k);
    const auto is_zero = pivot.hi == T(0);
    lu.set(k, k,
           {select(is_zero, T(1), pivot.hi), pivot.lo,
            select(is_zero, T(kExponentOfZero / 40), pivot.exponent)});
  }
}

template <class Place, class B, class V = typename B::Value>
OMF_INLINE Product<V> determinant(const WideBlock<Place>& lu, const B& pivots) {
  Product<V> product = determinant(parts_of(lu, lu.first.hi), pivots);
  for (int32_t k = 0; k < lu.rows; ++k) product.exponent = product.exponent + lu(k, k).exponent;
  return product;
}

}  // namespace omf::op_lu
