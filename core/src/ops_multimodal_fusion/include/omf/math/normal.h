// The tails of the normal distribution, with the Gaussian factor taken out so that nothing
// underflows. h(a) = phi(a) / Phi(-a) is the hazard function. Arguments are >= 0, or NaN.
#pragma once

#include "omf/formula.h"
#include "omf/math/constants.h"
#include "omf/math/normal_coefficients.h"

namespace omf {

// The fits are frozen from here, where 1 / a^2 is below rounding, so that they stay finite.
template <class V>
constexpr float kFarTail = kIsFloat<V> ? 0x1p12f : 0x1p26f;

template <class V>
constexpr typename V::Scalar kNormalPeak = 0.3989422804014327;  // phi(0)

// exp(x^2) erfc(x) up to x = inf. It is exactly 1 at 0.
template <class V>
OMF_INLINE V erfcx_nonnegative(const V& x) {
  constexpr typename V::Scalar kInverseRootPi = 0.5641895835477563;
  const V a = min(x, kFarTail<V>);
  return kInverseRootPi / (x + fma(detail::erfcx_rest(a), a, kInverseRootPi));
}

// sqrt(2 pi) h(a), so that Phi(-a) = gaussian(a) / scaled_hazard(a). Once that quotient has
// underflowed, this is only good enough for its logarithm.
template <class V>
OMF_INLINE V scaled_hazard(const V& size) {
  using T = typename V::Scalar;
  const V a = min(size, kFarTail<V>);
  // The value at 0 and the slope at infinity stand outside the fit, which damps its rounding.
  return fma(a, detail::kRootTwoPi<T>, fma(detail::scaled_hazard_rest(a), a, 2.0f));
}

// h(a) - a, which falls as 1 / a, for a <= kFarTail.
template <class V>
OMF_INLINE V hazard_excess(const V& a) {
  return detail::fitted_hazard_excess(a);
}

// The same up to a = inf.
template <class V>
OMF_INLINE V hazard_excess_anywhere(const V& a) {
  return hazard_excess(min(a, kFarTail<V>)) * (kFarTail<V> / max(a, kFarTail<V>));
}

}  // namespace omf
