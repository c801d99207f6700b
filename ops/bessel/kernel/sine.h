// The sine of an angle of any size, to about an ULP of 1, in the lanes' own type.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/constants.h"
#include "omf/math/shared.h"

namespace omf::op_bessel {

// Up to here, an angle's quarters of pi times the short pieces of pi are exact.
template <class V>
constexpr typename V::Scalar kHugeAngle = kIsFloat<V> ? 0x1p13f : 0x1p28f;

// x less its whole turns, after Payne and Hanek. A formula cannot index a table by the exponent, so
// x meets every piece of 1 / (2 pi). Each product is exact, and so is dropping its whole part.
struct WithoutWholeTurns {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE Sum<V> operator()(const V& x) const {
    using C = Circle<T>;
    constexpr T kRounder = T(1.5) / Limits<T>::kEpsilon / 4096;  // to multiples of 2^-12
    const V scaled = x * C::kScale;
    V coarse = splat(x, T(0)), fine = coarse;  // the first sum is exact, and the second small
    const auto add_fraction = [&](const V& turns) {
      const V fraction = turns - round(turns);
      const V rounded = (fraction + kRounder) - kRounder;
      coarse = coarse + rounded;
      fine = fine + (fraction - rounded);
    };
#pragma GCC unroll 1
    for (const T piece : C::kTurns) {
      const Sum<V> turns = two_product(scaled, splat(x, piece));
      add_fraction(turns.hi);
      add_fraction(turns.lo);
    }
    coarse = coarse - round(coarse);
    return {coarse * (2 * C::kPi[0]),
            fma(coarse, 2 * (C::kPi[1] + C::kPi[2]), fine * (2 * detail::kPi<T>))};
  }
};

// An angle of at most kHugeAngle that differs from x >= 0 by whole turns. Infinity gives NaN.
template <class V, class T = typename V::Scalar>
OMF_INLINE Sum<V> reduced(const V& x) {
  Sum<V> angle = {x, splat(x, T(0))};
  const auto huge = x > kHugeAngle<V>;
  if (any(huge)) {
    const Sum<V> rest = shared_call<WithoutWholeTurns, V>(max(x, kHugeAngle<V>));
    angle = {select(huge, rest.hi, x), select(huge, rest.lo, T(0))};
  }
  return angle;
}

// sin(hi + lo + kQuarters pi / 4), for a `reduced` hi and a small lo, by Cody and Waite's method.
template <int kQuarters, class V, class T = typename V::Scalar>
OMF_INLINE V sine(const V& hi, const V& lo) {
  using C = Circle<T>;
  constexpr T kShift = T(kQuarters) / 4;
  const V half_turns = round(fma(hi + lo, 1 / detail::kPi<T>, kShift));
  const V m = half_turns - kShift;
  const V r = fma(m, -C::kPi[1], fma(m, -C::kPi[0], hi)) + fma(m, -C::kPi[2], lo);
  const V square = r * r;
  const V y = fma(r * square, sine_remainder(square), r);
  const V turns = half_turns * T(0.5);
  return select(round(turns) == turns, y, -y);
}

}  // namespace omf::op_bessel
