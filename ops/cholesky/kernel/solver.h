// A = L L^T, one matrix per lane. Since l_ij^2 <= a_ii, only the diagonal decides the scaling.
#pragma once

#include "declared/names.h"
#include "omf/matrix/scaling.h"
#include "omf/matrix/triangular.h"

namespace omf::op_cholesky {

// The shift of a row and its column that keeps its sums finite and its pivot normal.
template <class V>
OMF_INLINE V half_shift(const V& diagonal) {
  using T = typename V::Scalar;
  constexpr int kBias = Limits<T>::kExponentBias, kDigits = Limits<T>::kMantissaBits;
  return floor(matrix::shift_into(matrix::exponent_of(diagonal), 3 * kDigits - kBias, kBias - 2) *
               T(0.5f));
}

// An ordinary diagonal entry is finite and needs no scaling: its half_shift is 0.
template <class V>
OMF_INLINE auto is_ordinary(const V& diagonal) {
  using Of = Limits<typename V::Scalar>;
  constexpr auto kLeast = Of::kMinNormal / Of::kEpsilon / Of::kEpsilon / Of::kEpsilon;
  constexpr auto kGreatest = Of::kMax / 4;
  return (diagonal >= kLeast) & (diagonal <= kGreatest);
}

// rest -= column column^T, in the lower triangle at least.
template <class B>
OMF_INLINE void subtract_square(const B& rest, const B& column) {
  if constexpr (B::Value::kOnTile) {  // twice the entries, but a third of the calls
    subtract_outer(rest, column, column.transposed());
  } else {
    for (int32_t j = 0; j < rest.rows; ++j) {
      subtract_outer(rest.column(j).below(j - 1), column.below(j - 1), column.row(j));
    }
  }
}

// Overwrites the lower triangle with L, and returns LAPACK's info: 0, or the order of the first
// minor that is not positive. From that column on, the result is finite for finite input.
template <class Group, class B>
OMF_INLINE auto factor(Group& group, const B& a) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const bool updates_all = prefers_outer_products(a);
  V info = group.splat(0);
  for (int32_t k = 0; k < a.rows; ++k) {
    const B left = a.part(k, 0, a.rows - k, k);
    if (!updates_all) subtract_product(a.column(k).below(k - 1), left, left.row(0).transposed());
    const V pivot = a(k, k);
    const auto sound = info == T(0), positive = sound & (pivot > T(0));
    info = select(sound & ~positive, T(k + 1), info);
    const V root = select(positive, sqrt(pivot), Limits<T>::kInfinity);
    a.set(k, k, select(positive, root, pivot));
    divide(a.column(k).below(k), root);
    if (updates_all) subtract_square(a.below(k).right_of(k), a.column(k).below(k));
  }
  return info;
}

// In float32, and not in float64, torch's LAPACK fails at the minor after an infinite pivot.
template <class B>
OMF_INLINE void fail_after_infinity(const B& a) {
  for (int32_t k = 1; k < a.rows; ++k) {
    a.set(k, k, select(a(k - 1, k - 1) > Limits<float>::kMax, Limits<float>::kNan, a(k, k)));
  }
}

struct InvertFactor {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto lower = group.read(in::kLower), inverse = group.block(lower.rows, lower.rows);
    matrix::fill_with_identity(inverse);
    matrix::solve_lower(lower, matrix::Diagonal::kStored, inverse);
    group.write(out::kInverse, inverse);
  }
};

// Only the lower triangle counts.
struct Factor {
  static bool is_quicker_alone(const matrix::Task& task) { return task.inputs[in::kA].rows > 4; }

  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto a = group.read(in::kA);
    const int32_t n = a.rows;
    const auto shifts = group.block(n, 1);
    auto ordinary = is_ordinary(a(0, 0));
    for (int32_t i = 1; i < n; ++i) ordinary = ordinary & is_ordinary(a(i, i));
    const bool is_scaled = group.any(~ordinary);
    V poison = group.splat(0);
    if (is_scaled) {
      for (int32_t i = 0; i < n; ++i) {
        const V diagonal = a(i, i);
        shifts.set(i, 0, half_shift(diagonal));
        poison = poison + diagonal * T(0);  // an inf anywhere else makes a pivot fail
      }
      matrix::shift_entries(a, shifts, shifts);
      if constexpr (kIsFloat<V>) fail_after_infinity(a);
    }
    const V info = factor(group, a);
    for (int32_t i = 0; i < n; ++i) {
      if (is_scaled) matrix::shift_all(a.row(i), -shifts(i));
      fill(a.row(i).right_of(i), 0);
    }

    if (!group.wants(out::kInfo)) {
      poison = select(info == T(0), poison, Limits<T>::kNan);
      if (group.any(~(poison == T(0)))) multiply(a, poison + T(1));
    }
    group.write(out::kFactor, a);
    matrix::write_value(group, out::kInfo, info);
  }
};

}  // namespace omf::op_cholesky
