// P A = L U by Gaussian elimination with row pivoting, one matrix per lane, and what follows from
// it. Pivots count from 0.
#pragma once

#include "omf/linalg/scaling.h"
#include "omf/linalg/triangular.h"

namespace omf::lu {

using linalg::Diagonal;

// Overwrites a with L and U, and returns LAPACK's info: 0, or the number of the first zero pivot.
template <class Group, class B>
OMF_INLINE auto factor(Group& group, const B& a, const B& pivots) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  constexpr T kNoDivisor = V::kOnTile ? Limits<T>::kMinNormal : 0;  // the 950's Div flushes
  V info = group.splat(0);
  for (int32_t k = 0; k < pivots.rows; ++k) {
    // The search passes over NaN, as LAPACK's does. On NEON and the NPU, max would keep it.
    V size = abs(a(k, k)), row = group.splat(T(k));
    for (int32_t i = k + 1; i < a.rows; ++i) {
      const V candidate = abs(a(i, k));
      const auto is_larger = candidate > size;
      row = select(is_larger, T(i), row);
      size = select(is_larger, candidate, size);
    }
    pivots.set(k, 0, row);
    swap_rows(a, k, row, k + 1);
    info = select((size == T(0)) & (info == T(0)), T(k + 1), info);

    // Dividing, where a reciprocal would be quicker, makes equal rows cancel exactly.
    const B multipliers = a.column(k).below(k);
    divide(multipliers, select(size <= kNoDivisor, T(1), a(k, k)));
    subtract_outer(a.below(k).right_of(k), multipliers, a.row(k).right_of(k));
  }
  return info;
}

// b becomes L^-1 P b. LAPACK's pivots never point upwards, but those that a user gives may.
template <class B>
OMF_INLINE void eliminate(const B& lu, const B& pivots, const B& b, bool may_point_up = false) {
  for (int32_t k = 0; k < b.rows; ++k) swap_rows(b, k, pivots(k), may_point_up ? 0 : k + 1);
  linalg::solve_lower(lu, Diagonal::kOnes, b);
}

// b becomes A^-T b.
template <class B>
OMF_INLINE void solve_transposed(const B& lu, const B& pivots, const B& b) {
  linalg::solve_lower(lu.transposed(), Diagonal::kStored, b);
  linalg::solve_upper(lu.transposed(), Diagonal::kOnes, b);
  for (int32_t k = b.rows - 1; k >= 0; --k) swap_rows(b, k, pivots(k), 0);
}

// Back substitution that a singular U does not break. Row k is divided not by u_kk but by some
// d_k >= |u_kk| that keeps it below `most`, and all other rows are multiplied by u_kk / d_k. So b
// becomes adj(U) b over the product of the d_k, which replace U's diagonal.
template <class B>
OMF_INLINE void multiply_by_adjugate(const B& lu, const B& b, typename B::Value::Scalar most) {
  using T = typename B::Value::Scalar;
  for (int32_t k = lu.rows - 1; k >= 0; --k) {
    const auto pivot = lu(k, k);
    const auto divisor =
        max(max(abs(pivot), largest(b.row(k)) * (1 / most)), Limits<T>::kMinNormal);
    const auto share = pivot / divisor;
    lu.set(k, k, divisor);
    divide(b.row(k), divisor);
    multiply(b.above(k), share);
    multiply(b.below(k), share);
    subtract_outer(b.above(k), lu.column(k).above(k), b.row(k));
  }
}

// mantissa 2^exponent, which has the range for any determinant.
template <class V>
struct Product {
  V mantissa, exponent;
};

// Takes x's power of two out of it, and adds that to `exponent`.
template <class V>
OMF_INLINE V mantissa_of(const V& x, V& exponent) {
  constexpr int kMost = linalg::kExponentBias<V> - 1;
  const V own = linalg::clamp_exponent(linalg::exponent_of(x), -kMost, kMost);
  exponent = exponent + own;
  return x * linalg::two_to(-own);
}

template <class Group, class B>
OMF_INLINE auto determinant(Group& group, const B& lu, const B& pivots) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  Product<V> product{group.splat(1), group.splat(0)};
  for (int32_t k = 0; k < lu.rows; ++k) {
    const V pivot = mantissa_of(lu(k, k), product.exponent);
    const V longer = product.mantissa * select(pivots(k) == T(k), pivot, -pivot);
    product.mantissa = mantissa_of(longer, product.exponent);
  }
  return product;
}

}  // namespace omf::lu
