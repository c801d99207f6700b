// What the solvers that work by plane rotations share.
#pragma once

#include "omf/formula.h"

namespace omf::matrix {

// A guard against endless loops, far above what convergence takes.
constexpr int kMaxSweeps = 60;

// The NPU's Div and Sqrt may be 1 ULP off, always the same way, which many rotations would add up.
// One Newton step brings c^2 + s^2 back to 1, and leaves (1, 0) as it is.
template <class V>
OMF_INLINE void renormalize(V& c, V& s) {
  if constexpr (V::kOnTile) {
    const V change = fma(s, s, c * c - 1.0f) * -0.5f;
    c = c * change + c;
    s = s * change + s;
  }
}

// The rest is for one-sided Jacobi, which rotates two columns p and q until p.q = 0.

// Inner products of two columns.
template <class V>
struct ColumnPair {
  V pp, qq, pq;
};

template <class V>
struct Rotation {
  V cos, sin;
};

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

}  // namespace omf::matrix
