// A = L L^T, one matrix per lane. Since l_ij^2 <= a_ii, only the diagonal decides the scaling.
#pragma once

#include "kernel/task.h"
#include "omf/linalg/scaling.h"
#include "omf/linalg/triangular.h"

namespace omf::cholesky {

// The shift of a row and its column that keeps its sums finite and its pivot normal.
template <class V>
OMF_INLINE V half_shift(const V& diagonal) {
  using T = typename V::Scalar;
  constexpr int kBias = Limits<T>::kExponentBias, kDigits = Limits<T>::kMantissaBits;
  return floor(linalg::shift_into(linalg::exponent_of(diagonal), 3 * kDigits - kBias, kBias - 2) *
               T(0.5f));
}

// Overwrites the lower triangle with L, and returns LAPACK's info: 0, or the order of the first
// minor that is not positive. From that column on, the result is finite for finite input.
template <class Group, class B>
OMF_INLINE auto factor(Group& group, const B& a) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  V info = group.splat(0);
  for (int32_t k = 0; k < a.rows; ++k) {
    const V pivot = a(k, k);
    const auto sound = info == T(0), positive = sound & (pivot > T(0));
    info = select(sound & ~positive, T(k + 1), info);
    const V root = select(positive, sqrt(pivot), Limits<T>::kInfinity);
    a.set(k, k, select(positive, root, pivot));
    divide(a.column(k).below(k), root);
    for (int32_t i = k + 1; i < a.rows; ++i) {
      const int32_t width = i - k;
      subtract_outer(a.part(i, k + 1, 1, width), a.part(i, k, 1, 1),
                     a.part(k + 1, k, width, 1).transposed());
    }
  }
  return info;
}

struct Solver {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto a = group.read(kMatrix);
    const int32_t n = a.rows;
    if (group.task().options == kInvertFactor) {
      const auto inverse = group.block(n, n);
      linalg::fill_with_identity(inverse);
      linalg::solve_lower(a, linalg::Diagonal::kStored, inverse);
      return group.write(kResult, inverse);
    }

    const auto shifts = group.block(n, 1);
    V moved = group.splat(0), poison = moved;
    for (int32_t i = 0; i < n; ++i) {
      const V diagonal = a(i, i), shift = half_shift(diagonal);
      shifts.set(i, 0, shift);
      moved = moved + abs(shift);
      poison = poison + diagonal * T(0);  // an inf anywhere else makes a pivot fail
    }
    const bool is_scaled = group.any(moved > T(0));
    if (is_scaled) linalg::shift_entries(a, shifts, shifts);
    const V info = factor(group, a);
    for (int32_t i = 0; i < n; ++i) {
      if (is_scaled) linalg::shift_all(a.row(i), -shifts(i));
      fill(a.row(i).right_of(i), 0);
    }

    if (!group.wants(kInfo)) {
      poison = select(info == T(0), poison, Limits<T>::kNan);
      if (group.any(~(poison == T(0)))) multiply(a, poison + T(1));
    }
    group.write(kResult, a);
    linalg::write_value(group, kInfo, info);
  }
};

}  // namespace omf::cholesky
