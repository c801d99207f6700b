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

// Lanes where the cosine between two columns of this length exceeds its own rounding error.
template <class V>
OMF_INLINE typename V::Mask is_skew(const ColumnPair<V>& pair, int length) {
  using T = typename V::Scalar;
  const T tolerance_squared =
      T(length < 4 ? 4 : length) * (Limits<T>::kEpsilon * Limits<T>::kEpsilon);
  return pair.pq * pair.pq > pair.pp * pair.qq * tolerance_squared;
}

}  // namespace omf::op_svd
