// From packed factors and LAPACK's pivots to the three matrices of A = P L U.
#pragma once

#include "declared/names.h"
#include "omf/matrix/block.h"

namespace omf::op_lu {

// Pivots count from 1. One that is no row gives NaN: only the CPU can afford to refuse it.
template <class Group, class B>
OMF_INLINE void fill_with_permutation(Group& group, const B& p, const B& pivots) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const B origins = group.block(p.rows, 1);
  for (int32_t i = 0; i < p.rows; ++i) origins.set(i, 0, group.splat(T(i)));
  V zero = group.splat(0);
  for (int32_t k = 0; k < pivots.rows; ++k) {
    const V row = pivots(k) - T(1);
    zero = select((row >= T(0)) & (row < T(p.rows)), zero, Limits<T>::kNan);
    swap_rows(origins, k, row, 0);
  }
  const V one = zero + T(1);
  for (int32_t j = 0; j < p.columns; ++j) {
    const V origin = origins(j);
    for (int32_t i = 0; i < p.rows; ++i) p.set(i, j, select(origin == T(i), one, zero));
  }
}

struct Unpack {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto a = group.read(in::kA), pivots = group.read(in::kPivots);
    const auto square = group.block(a.rows, a.rows);
    const int32_t steps = pivots.rows;
    if (group.wants(out::kLower)) {
      const auto lower = square.part(0, 0, a.rows, steps);
      matrix::fill_with_identity(lower);
      for (int32_t j = 0; j < steps; ++j) {
        copy(lower.column(j).below(j), a.column(j).below(j));
        fill(a.column(j).below(j), 0);
      }
      group.write(out::kLower, lower);
      group.write(out::kUpper, a.above(steps));
    }
    if (group.wants(out::kPermutation)) {
      fill_with_permutation(group, square, pivots);
      group.write(out::kPermutation, square);
    }
  }
};

}  // namespace omf::op_lu
