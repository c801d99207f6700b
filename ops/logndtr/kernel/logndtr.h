// log Phi(x), from the normal hazard function h(a) = phi(a) / Phi(-a) at a = |x|.
//
// With H = sqrt(2 pi) h, Phi(-a) = exp(-a^2 / 2) / H exactly, so
//   x < 0:   log Phi(x) = -(a^2 / 2 + log H), two terms of one sign;
//   x >= 0:  log Phi(x) = log(1 - Phi(-a)).
// Both sides share one fit and one logarithm, and there is no rare range.
#pragma once

#include "kernel/coefficients.h"

namespace omf::op_logndtr {

// The fits are frozen from here, where 1 / a^2 is below rounding, so that they stay finite.
template <class V>
constexpr float kFar = kIsFloat<V> ? 0x1p12f : 0x1p26f;

template <class V>
OMF_INLINE V scaled_hazard(const V& size) {
  constexpr typename V::Scalar kRootTwoPi = 2.5066282746310007;
  const V a = min(size, kFar<V>);
  // H(0) = 2 and the slope at infinity stand outside the fit, which damps its rounding errors.
  return fma(a, kRootTwoPi, fma(scaled_hazard_rest(a), a, 2.0f));
}

struct Value {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V hazard = scaled_hazard(abs(x));
    const V minus_tail = -gaussian(max(x, 0.0f)) / hazard;
    const V rounded = minus_tail + 1.0f;
    const auto negative = x < 0.0f;
    const V logarithm = log_of_normal(select(negative, hazard, rounded));
    // Adding back what 1 - tail lost to rounding keeps the upper tail relatively accurate.
    return select(negative, x * -0.5f * x - logarithm, minus_tail - (rounded - 1.0f) + logarithm);
  }
};

}  // namespace omf::op_logndtr
