// What both iterations share. Each device's *_rows.h adds, for rows x and y:
//   subtract_both_outers(a, x, y)   a -= x^T y + y^T x
//   pack_rows(group, a)             a's rows, in a's room, in the form that is quickest to mix
//   unpack_rows(packed, a)          the way back
//   Corners(group, a)               weigh_rows and subtract_both_outers on a's shrinking corners
// A lane that is at rest is mixed by exactly (1, 0, 0). That changes only the sign of a zero, which
// no decision reads and which the solver clears, so neighbours leave no trace.
#pragma once

#include "omf/matrix/block.h"
#include "omf/matrix/rotations.h"

namespace omf::op_eigh {

using matrix::kMaxSweeps, matrix::renormalize;

// (x, y) = (c x + s y, c y + t x), for rows x and y. npu_rows.h has it for tiles.
template <class Place, class V>
OMF_INLINE void mix(const matrix::Block<Place> x, const matrix::Block<Place> y, const V c,
                    const V s, const V t) {
  for (int32_t j = 0; j < x.columns; ++j) {
    V of_x = x(0, j), of_y = y(0, j);
    x.set(0, j, fma(s, of_y, c * of_x));
    y.set(0, j, fma(t, of_x, c * of_y));
  }
}

// Each matrix is scaled so that this is its largest entry's exponent. In float32 the square of its
// norm is then finite, and that of an entry which is eps^4 of it is still normal.
constexpr int kTopExponent = 52;

// A graded matrix is scaled as high as its norm allows, which leaves the most room below.
template <class T>
constexpr int kTopGradedExponent = Limits<T>::kExponentBias - 8;

// Whether an entry off the diagonal matters beside the two on it. Judging it by them, and not by
// the norm, keeps digits of a graded matrix's small eigenvalues.
template <class V>
OMF_INLINE typename V::Mask couples(const V& entry, const V& first, const V& second,
                                    typename V::Scalar least_square) {
  using T = typename V::Scalar;
  constexpr T kRounding = Limits<T>::kEpsilon / 2;
  return entry * entry > fma(abs(first * second), kRounding * kRounding, least_square);
}

// The smaller rotation that makes [first entry; entry second] diagonal points along (this, entry).
// With t = entry / this, its tangent, the eigenvalues are first - t entry and second + t entry.
template <class V>
OMF_INLINE V adjacent_side(const V& entry, const V& first, const V& second) {
  using T = typename V::Scalar;
  const V half_gap = (second - first) * T(0.5f);
  const V radius = sqrt(fma(half_gap, half_gap, entry * entry));
  return half_gap + select(half_gap < T(0), -radius, radius);
}

}  // namespace omf::op_eigh
