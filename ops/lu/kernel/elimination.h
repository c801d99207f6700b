// P A = L U by Gaussian elimination with row pivoting, one matrix per lane, and what follows from
// it. Pivots count from 0.
#pragma once

#include "omf/matrix/scaling.h"
#include "omf/matrix/triangular.h"

namespace omf::op_lu {

#if defined(__SSE2__)
template <class V>
constexpr bool kMaxSkipsNan = !V::kOnTile;
#else
template <class V>
constexpr bool kMaxSkipsNan = false;
#endif

// Overwrites a with L and U, and returns LAPACK's info: 0, or the number of the first zero pivot.
// Each step updates all that is left or, in Crout's order, only the column and row that it needs.
template <class Group, class B>
OMF_INLINE auto factor(Group& group, const B& a, const B& pivots) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const bool updates_all = prefers_outer_products(a);
  V info = group.splat(0);
  for (int32_t k = 0; k < pivots.rows; ++k) {
    const B left = a.part(k, 0, a.rows - k, k), top = a.above(k);
    if (!updates_all) subtract_product(a.column(k).below(k - 1), left, top.column(k));
    V size = abs(a(k, k)), row = group.splat(T(k));
    for (int32_t i = k + 1; i < a.rows; ++i) {
      const V candidate = abs(a(i, k));
      const auto is_larger = candidate > size;
      row = select(is_larger, T(i), row);
      // The search passes over NaN, as LAPACK's does. Only x86's max does so too.
      size = kMaxSkipsNan<V> ? max(size, candidate) : select(is_larger, candidate, size);
    }
    pivots.set(k, 0, row);
    swap_rows(a, k, row, k + 1);
    const auto is_zero = size == T(0);
    info = select(is_zero & (info == T(0)), T(k + 1), info);

    // Dividing, where a reciprocal would be quicker, makes equal rows cancel exactly.
    const B multipliers = a.column(k).below(k);
    divide(multipliers, select(is_zero, T(1), a(k, k)));
    const B rest_of_row = a.row(k).right_of(k);
    updates_all ? subtract_outer(a.below(k).right_of(k), multipliers, rest_of_row)
                : subtract_product(rest_of_row, left.row(0), top.right_of(k));
  }
  return info;
}

// b becomes P b. LAPACK's pivots never point upwards, but those that a user gives may.
template <class Pivots, class B>
OMF_INLINE void permute(const Pivots& pivots, const B& b, bool may_point_up) {
  for (int32_t k = 0; k < pivots.rows; ++k) swap_rows(b, k, pivots(k), may_point_up ? 0 : k + 1);
}

// x becomes P.
template <class B>
OMF_INLINE void fill_with_permutation(const B& pivots, const B& x) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  if (prefers_outer_products(x)) {
    matrix::fill_with_identity(x);
    return permute(pivots, x, false);
  }
  for (int32_t i = 0; i < x.rows; ++i) fill(x.part(i, 0, 1, 1), T(i));
  permute(pivots, x.column(0), false);
  for (int32_t i = 0; i < x.rows; ++i) {
    const V source = x(i, 0), one = splat(source, T(1));
    for (int32_t j = 0; j < x.columns; ++j) x.set(i, j, select(source == T(j), one, T(0)));
  }
}

template <class Pivots, class B>
OMF_INLINE void permute_back(const Pivots& pivots, const B& b) {
  for (int32_t k = pivots.rows - 1; k >= 0; --k) swap_rows(b, k, pivots(k), 0);
}

// b becomes (L U)^-1 b, or (L U)^-T b.
template <class B>
OMF_INLINE void substitute(const B& lu, bool transposed, const B& b) {
  using matrix::Diagonal;
  const B factors = transposed ? lu.transposed() : lu;
  matrix::solve_lower(factors, transposed ? Diagonal::kStored : Diagonal::kOnes, b);
  matrix::solve_upper(factors, transposed ? Diagonal::kOnes : Diagonal::kStored, b);
}

// mantissa 2^exponent, which has the range for any determinant.
template <class V>
struct Product {
  V mantissa, exponent;
};

// For pivots of which two can multiply a number from 1 to 2 without leaving the range.
template <class B, class V = typename B::Value>
OMF_INLINE Product<V> determinant(const B& lu, const B& pivots) {
  using T = typename V::Scalar;
  V mantissa = splat(pivots(0), T(1)), exponent = splat(mantissa, T(0));
  for (int32_t k = 0; k < lu.rows; ++k) {
    const V pivot = lu(k, k);
    mantissa = mantissa * select(pivots(k) == T(k), pivot, -pivot);
    if (k % 2 == 0 && k + 1 < lu.rows) continue;
    const V own = matrix::normal_exponent(mantissa);
    mantissa = mantissa * matrix::two_to(-own);
    exponent = exponent + own;
  }
  return {mantissa, exponent};
}

}  // namespace omf::op_lu
