// Which lanes are computed a second time, in a higher precision.
#pragma once

#include "kernel/squaring.h"

namespace omf::op_matrix_exp {

// Above 2^this roundings. float64 is cheap for the CPU's float32, and twofold numbers are not.
template <class V>
constexpr int kTrustedBits = V::kOnTile    ? 9
                             : kIsFloat<V> ? 5
                                           : 12;

// Beyond this many squarings, slow rates are subnormal at first in float32.
constexpr int kMaxCount = 100;

// cpu_precision.h has the CPU's. The NPU has no room for a second derivative in twofold numbers,
// so that stays as it is while it has three digits.
template <class Group, class B, int kParts, class V>
OMF_INLINE void redo(Group& group, const Problem<B, kParts>& problem, const Work<B, kParts>& work,
                     const V& error, const typename V::Mask& lanes) {
  if constexpr (kParts < 4) {
    redo_twofold(group, problem, work, lanes);
  } else {
    multiply(work.x.last(), select(lanes & (error > 0x1p14f), Limits<float>::kNan, group.splat(1)));
  }
}

// Gives the last part of the exponential's jet. It takes three jets and three rows from the group.
template <class Group, class B, int kParts>
OMF_INLINE B exponentiate(Group& group, const Problem<B, kParts>& problem, int trusted_bits) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  const int32_t n = problem.a.value.rows;
  Work<B, kParts> work{new_jet<kParts>(group, n), new_jet<kParts>(group, n),
                       new_jet<kParts>(group, n), group.block(1, n)};
  constexpr T kSafeCount = 4;
  const bool estimates = group.any(problem.count > kSafeCount);
  const V error = scale_and_square(group, work, problem, group.block(2, n), estimates);
  if (estimates) {
    auto lanes = (problem.count > kSafeCount) & (error > T(1 << trusted_bits));
    if constexpr (kIsFloat<V> && !V::kOnTile) lanes = lanes | (problem.count > T(kMaxCount));
    if (group.any(lanes)) redo(group, problem, work, error, lanes);
  }
  return work.x.last();
}

}  // namespace omf::op_matrix_exp
