// The plane rotation of one-sided Jacobi, one matrix per lane. Nothing here knows the data layout.
//
// Two columns p and q are rotated until p.q = 0. The same rotations applied to the identity give V,
// and the columns end as those of U S.
#pragma once

#include "omf/matrix/rotations.h"

namespace omf::op_svd {

using matrix::kMaxSweeps, matrix::renormalize;

// On the CPU each matrix is scaled by a power of two so that its largest entry is about kScale.
// Fourth powers of column norms then stay normal in float32, from kNegligible up to matrices of
// 2^17 entries.
constexpr float kScale = 0x1p18f;

// A column whose squared norm is at most this (2^-34 or 2^-80 of kScale, squared) is not rotated,
// and its singular vector comes from completion. cpu_graded.h takes over where that loses digits.
template <class T>
constexpr T kNegligible = T(sizeof(T) == 4 ? 0x1p-32f : 0x1p-124f);

// Inner products of two columns.
template <class V>
struct ColumnPair {
  V pp, qq, pq;
};

template <class V>
struct Rotation {
  V cos, sin;
};

// Lanes where the cosine between two columns of this length exceeds its own rounding error.
template <class V>
OMF_INLINE typename V::Mask is_skew(const ColumnPair<V>& pair, int length) {
  using T = typename V::Scalar;
  const T tolerance_squared =
      T(length < 4 ? 4 : length) * (Limits<T>::kEpsilon * Limits<T>::kEpsilon);
  return pair.pq * pair.pq > pair.pp * pair.qq * tolerance_squared;
}

template <class V>
OMF_INLINE typename V::Mask needs_rotation(const ColumnPair<V>& pair, int length) {
  return is_skew(pair, length) & (min(pair.pp, pair.qq) > kNegligible<typename V::Scalar>);
}

// (cos, sin) is the leading eigenvector of [pp pq; pq qq], so p ends as the longer column, which
// saves sweeps. With d = pp - qq, g = 2 pq and r = hypot(d, g), both (r + d, g) and (g, r - d)
// point along it, and one of them is free of cancellation. Inactive lanes get exactly (1, 0).
template <class V>
OMF_INLINE Rotation<V> rotation(const ColumnPair<V>& pair, const typename V::Mask& active) {
  using T = typename V::Scalar;
  const V d = pair.pp - pair.qq;
  const V g = pair.pq + pair.pq;
  const V g_squared = g * g;
  const V u = abs(d) + sqrt(fma(d, d, g_squared));
  const V length = sqrt(fma(u, u, g_squared));
  const auto in_order = d >= T(0);
  return {select(active, select(in_order, u, g) / length, T(1)),
          select(active, select(in_order, g, u) / length, T(0))};
}

// Rotates one row of the two columns. (1, 0) changes nothing but the sign of a zero, which no
// decision reads and which callers clear by adding +0 to their results.
template <class V>
OMF_INLINE void rotate(V& p, V& q, const Rotation<V>& by) {
  const V rotated_p = fma(q, by.sin, p * by.cos);
  q = fma(p, -by.sin, q * by.cos);
  p = rotated_p;
}

}  // namespace omf::op_svd
