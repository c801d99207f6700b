// Which pairs of columns one-sided Jacobi rotates. Nothing here knows the data layout.
//
// The same rotations applied to the identity give V, and the columns end as those of U S.
#pragma once

#include "omf/matrix/rotations.h"

namespace omf::op_svd {

using matrix::ColumnPair, matrix::kMaxSweeps, matrix::renormalize, matrix::Rotation;

// On the CPU each matrix is scaled by a power of two so that its largest entry is about kScale.
// Fourth powers of column norms then stay normal in float32, from kNegligible up to matrices of
// 2^17 entries.
constexpr float kScale = 0x1p18f;

// A column whose squared norm is at most this (2^-34 or 2^-80 of kScale, squared) is not rotated,
// and its singular vector comes from completion. cpu_graded.h takes over where that loses digits.
template <class T>
constexpr T kNegligible = T(sizeof(T) == 4 ? 0x1p-32f : 0x1p-124f);

// With no wider type to turn to, the NPU spends float32's range on squares of column norms alone.
// The largest entry is about kNpuScale. A column below 2^-82 of that is left alone, which moves the
// vectors of a singular value of 1e-18 by less than rounding does.
constexpr float kNpuScale = 0x1p48f;
constexpr float kNpuNegligible = 0x1p-68f;

// Twice the root of kNpuNegligible, so that it takes in every column that Jacobi left alone.
constexpr float kNpuLeastNorm = 0x1p-33f;
static_assert(kNpuLeastNorm * kNpuLeastNorm == 4 * kNpuNegligible);

// Each pair gets a scale of its own, at which the products of its squares are normal.
template <class V>
OMF_INLINE V npu_scale_for(const V& pp, const V& qq) {
  return 0x1p52f / max(pp, qq);
}

// Lanes where the cosine between two columns of this length exceeds its own rounding error.
template <class V>
OMF_INLINE typename V::Mask is_skew(const ColumnPair<V>& pair, int length) {
  using T = typename V::Scalar;
  const T tolerance_squared =
      T(length < 4 ? 4 : length) * (Limits<T>::kEpsilon * Limits<T>::kEpsilon);
  return pair.pq * pair.pq > pair.pp * pair.qq * tolerance_squared;
}

}  // namespace omf::op_svd
