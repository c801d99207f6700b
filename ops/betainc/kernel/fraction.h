// The continued fraction for the tail below the mean: I_x(a, b) = P b / (a + b) / F.
//
// It is the even part of Gauss's fraction (DLMF 8.17.22). As DiDonato and Morris found, lambda
// takes up all that would cancel in its terms. From the bottom up, with d = a + 2 n + 1:
//   e = (n + 1) (b - n - 1) x / d
//   W = lambda + 1 + n (1 + y) + (a + b + n) x e / (T + e)
//   T = n + W (a + n) / d,    and F = W / d at n = 0.
#pragma once

#include "kernel/point.h"

namespace omf::op_betainc {

// Enough wherever the series and the expansion do not serve. Double lanes each start at the depth
// that they need. Float lanes differ too little for that to pay.
template <class V>
constexpr int kFractionDepth = kIsFloat<V> ? 16 : 68;
constexpr int kDepthStep = 2;

// A fit to the steps that double needs. They are many where (a + b) y is small, and at the mean.
template <class V, class T = typename V::Scalar>
OMF_INLINE V needed_depth(const Point<V>& at) {
  const V at_mean = sqrt(min(reduced_shape(at), T(100)));
  return max(at_mean * T(3.3f), T(88) / ((at.a + at.b + T(6)) * at.y)) + T(8);
}

// F, and with Slope its derivative in a where `in_a` is 1, and in b where that is 0.
template <bool Slope, class V, class T = typename V::Scalar>
OMF_INLINE Sloped<V> fraction(const Point<V>& at, const V& in_a, const typename V::Mask& wanted) {
  constexpr T kBottom = 0x1p20f;  // a T that cuts off all below it
  V level = splat(at.a, kBottom);
  V slope = Slope ? splat(at.a, T(0)) : at.a;
  V depth = at.a;
  int n = kFractionDepth<V>;
  if constexpr (!kIsFloat<V>) {
    depth = select(wanted, needed_depth(at), T(0));
    while (n > kDepthStep && !any(depth > T(n - kDepthStep))) n -= kDepthStep;
  }
  const V base = at.lambda + T(1);
  const V rise = at.y + T(1);
  const V sum_x = (at.a + at.b) * at.x;
  const V x_in_b = Slope ? at.x * (T(1) - in_a) : at.x;
  const V base_slope = Slope ? in_a * at.y - x_in_b : at.x;
  for (T next = T(n);; next -= 1) {
    const T here = next - 1;
    if constexpr (!kIsFloat<V>) {
      if (n-- % kDepthStep == 0) {
        const auto begun = depth > next;
        level = select(begun, level, kBottom);
        if constexpr (Slope) slope = select(begun, slope, T(0));
      }
    }
    const V inverse = T(1) / (at.a + (here + next));
    const V e = (at.b - next) * at.x * inverse * next;
    const V weight = fma(at.x, here, sum_x);
    const V share = here > 0 ? (at.a + here) * inverse : inverse;
    if constexpr (Slope) {
      const V below = T(1) / (level + e);
      const V ratio = e * below;
      const V e_slope = (x_in_b * next - e * in_a) * inverse;
      slope = (e_slope - ratio * (slope + e_slope)) * below;
      slope = fma(weight, slope, fma(at.x, ratio, base_slope)) * share;
      level = fma(weight, ratio, fma(rise, here, base));
      slope = fma(level * inverse * (here > 0 ? next : T(-1)), in_a * inverse, slope);
    } else {
      level = fma(weight, e / (level + e), fma(rise, here, base));
    }
    level = fma(level, share, here);
    if (here == 0) return {level, slope};
  }
}

}  // namespace omf::op_betainc
