// F = x^a exp(-x) / Gamma(a + 1), which both tails and their slopes have as a factor, and the
// density. Here a and x are positive and finite.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/gamma.h"
#include "omf/math/normal.h"

namespace omf::op_gammainc {

// 1 / Gamma(1 + x) - 1 for 0 <= x <= 2, relatively accurate at its zeros, and with no division.
template <class V, class T = typename V::Scalar>
OMF_INLINE V rgamma1p_minus_1(const V& x) {
  const V y = x - T(1);
  return rgamma1p_factor(y) * (x * -y);
}

// From this shape on, Stirling's formula cancels the large terms of log F before they are rounded.
constexpr float kStirlingShape = 2;

// Where x is multiplied by kLift first: x / a may underflow, and a tile divides by a subnormal
// as by zero.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_tiny(const V& a, const V& x) {
  constexpr T kTiny = kIsFloat<V> ? 0x1p-100 : 0x1p-900;
  return x < max(a, T(1)) * kTiny;
}
constexpr float kLift = 0x1p64f;

// factor * exp(exponent). The exponential alone may be out of range, or flushed on a tile.
template <class V>
OMF_INLINE V times_exp(const V& factor, const V& exponent) {
  if constexpr (V::kOnTile) {
    const V half = exp(exponent * 0.5f);
    return factor * half * half;
  } else {
    return factor * exp(exponent);
  }
}

// log x for a small shape, and otherwise log(x / a).
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_ratio(const V& a, const V& x) {
  constexpr T kLogLift = 44.361419555836500;
  const auto tiny = is_tiny(a, x);
  const V ratio = select(tiny, x * kLift, x) / select(a >= kStirlingShape, a, T(1));
  const V logarithm = log_of_normal(max(ratio, Limits<T>::kMinNormal));
  return select(tiny, logarithm - kLogLift, logarithm);
}

// log(1 + mu) - mu for mu = x / a - 1.
template <class V>
OMF_INLINE V log_ratio_less_mu(const V& a, const V& x, const V& logarithm) {
  const V mu = (x - a) / a;
  return select(suits_small_log1p(mu), small_log1p_minus_x(mu), logarithm - mu);
}

// F = scale * exp(exponent).
template <class V>
struct Prefactor {
  V logarithm;  // log_ratio(a, x)
  V exponent;
  V scale;
};

template <class V, class T = typename V::Scalar>
OMF_INLINE V prefactor_scale(const V& a) {
  return select(a < kStirlingShape, rgamma1p_minus_1(a) + T(1), kNormalPeak<V> / sqrt(a));
}

template <class V>
OMF_INLINE Prefactor<V> prefactor(const V& a, const V& x) {
  const V logarithm = log_ratio(a, x);
  const V by_stirling = a * log_ratio_less_mu(a, x, logarithm) - stirling_remainder(a);
  return {logarithm, select(a < kStirlingShape, a * logarithm - x, by_stirling),
          prefactor_scale(a)};
}

// The density F a / x, or its reciprocal. x joins the exponent unless that would enlarge it.
template <bool kReciprocal, class V, class T = typename V::Scalar>
OMF_INLINE V density(const V& a, const V& x) {
  const Prefactor<V> f = prefactor(a, x);
  const auto small = a < kStirlingShape;
  const auto apart = a < 0.5f;
  const V joined = select(small, (a - T(1)) * f.logarithm - x, f.exponent - f.logarithm);
  const V exponent = select(apart, f.exponent, joined);
  const auto lifted = apart & is_tiny(a, x);
  const V divided = select(apart, f.scale / select(lifted, x * kLift, x), f.scale);
  const V scale = select(small, a * divided, f.scale);
  const V half = exp(exponent * (kReciprocal ? -0.5f : 0.5f));
  const V root = select(lifted, half * (kReciprocal ? 0x1p-32f : 0x1p32f), half);
  return (kReciprocal ? root / scale : root * scale) * root;
}

}  // namespace omf::op_gammainc
