// A = V W V^T, one matrix per lane.
#pragma once

#include "kernel/graded.h"
#include "kernel/tridiagonal.h"
#include "omf/matrix/scaling.h"

namespace omf::op_eigh {

template <class V>
struct Scaling {
  V shift;
  typename V::Mask is_graded;
};

template <class Group, class B, class V = typename Group::Value>
OMF_INLINE Scaling<V> choose_scaling(Group& group, const B& a) {
  using T = typename V::Scalar;
  const V beside = largest_beside_diagonal(group, a);
  const V top = max(beside, largest(a.diagonal()));
  const V shift = T(kTopExponent) - matrix::exponent_of(top);
  const auto is_graded = find_graded(group, a, top, shift) & (beside > T(0));
  const V higher = shift + T(kTopGradedExponent<T> - kTopExponent);
  return {select(is_graded, higher, select(beside > T(0), shift, T(0))), is_graded};
}

// As solve_by_qr, for a group with graded matrices. Jacobi leaves the other lanes as they are,
// and QR then sees the graded ones as diagonal, so it leaves those.
template <class Group, class B, class Mask>
OMF_INLINE void solve_by_qr_or_jacobi(Group& group, const B& a, const B& values, const B& spare,
                                      const Mask& is_graded, bool any_graded) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const B turns = group.block(a.rows, a.rows);
  if (any_graded) {
    matrix::fill_with_identity(turns);
    diagonalize_graded(group, a, turns, is_graded);
    copy(values, a.diagonal().transposed());
    if (!group.any(~is_graded)) {
      if (group.wants(out::kEigenvectors)) copy(a, turns);
      return;
    }
    multiply(a, select(is_graded, T(0), group.splat(1)));
    copy(a.diagonal().transposed(), values);
  }
  solve_by_qr(group, a, {values, group.block(1, a.rows)}, spare);
  if (!any_graded || !group.wants(out::kEigenvectors)) return;
  const V keeps = select(is_graded, T(0), group.splat(1)), takes = T(1) - keeps;
  for (int32_t i = 0; i < a.rows; ++i) mix(a.row(i), turns.row(i), keeps, takes, takes);
}

// Fills `values` and `vectors` in no order, and gives the shift that the values carry.
template <class Group, class B, class V = typename Group::Value>
OMF_INLINE V diagonalize(Group& group, const B& a, const B& values, const B& vectors,
                         const B& spare) {
  const Scaling<V> scaling = choose_scaling(group, a);
  const bool any_graded = group.any(scaling.is_graded);
  matrix::multiply_by(a, matrix::power_of_two(scaling.shift));
  if (a.rows <= kMaxJacobiOrder) {
    matrix::fill_with_identity(vectors);
    if (any_graded) diagonalize_graded(group, a, vectors, scaling.is_graded);
    diagonalize_by_jacobi<BySquares>(group, a, vectors, ~scaling.is_graded);
    copy(values, a.diagonal().transposed());
  } else {
    solve_by_qr_or_jacobi(group, a, values, spare, scaling.is_graded, any_graded);
  }
  return scaling.shift;
}

template <class Group, class B>
OMF_INLINE void put_in_order(Group& group, const B& values, const B& vectors, int32_t i,
                             int32_t j) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const V first = values(0, i), second = values(0, j);
  const auto falls = first > second;
  values.set(0, i, select(falls, second, first));
  values.set(0, j, select(falls, first, second));
  if (!group.wants(out::kEigenvectors)) return;
  const V stays = select(falls, T(0), group.splat(1)), moves = T(1) - stays;
  mix(vectors.row(i), vectors.row(j), stays, moves, moves);
}

// Batcher's merge exchange, whose comparisons do not depend on the data.
template <class Group, class B>
OMF_INLINE void sort(Group& group, const B& values, const B& vectors) {
  const int32_t n = values.columns;
  int32_t top = 1;
  while (2 * top < n) top *= 2;
  for (int32_t bit = top; bit > 0; bit /= 2) {
    for (int32_t span = 2 * top; span > bit; span /= 2) {
      const bool is_first = span > top;
      const int32_t distance = is_first ? bit : span - bit;
      for (int32_t i = 0; i + distance < n; ++i) {
        if (((i & bit) == 0) == is_first) put_in_order(group, values, vectors, i, i + distance);
      }
    }
  }
}

struct Solver {
  static constexpr bool kWaitsForRoots = true;

  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    const auto a = group.read(in::kA);
    const int32_t n = a.rows;
    const auto values = group.block(1, n), spare = group.block(1, n);
    mirror_lower_triangle(a);
    const V finish = matrix::zero_if_finite(a, values, spare);
    const auto vectors = n <= kMaxJacobiOrder ? group.block(n, n) : a;
    const V shift = diagonalize(group, a, values, vectors, spare);
    sort(group, values, vectors);

    // Adding `finish` turns -0 into 0, and everything into NaN for a matrix that is not finite.
    matrix::multiply_by(values, matrix::power_of_two(-shift));
    add(values, finish);
    group.write(out::kEigenvalues, values.transposed());
    if (!group.wants(out::kEigenvectors)) return;
    add(vectors, finish);
    group.write(out::kEigenvectors, vectors);
  }
};

}  // namespace omf::op_eigh
