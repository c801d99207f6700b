// The standard normal quantile, as a function of w = -log(4 p (1 - p)).
//
// In w, ndtri(p) / (p - 1/2) is smooth out to p = 0.00048, so one fit covers 99.9% of uniform
// input. Beyond that |ndtri| is nearly sqrt(2 w), and a small rational term corrects it.
#pragma once

#include "kernel/coefficients.h"

namespace omf::op_ndtri {

constexpr float kTailRoot = 2.5f;
constexpr float kTailSlope = 1.4140625f;

// 4 p (1 - p): zero at the ends of the domain and negative outside it.
template <class V>
OMF_INLINE V scaled_variance(const V& p) {
  if constexpr (V::kFused) {
    const V four_p = p * 4.0f;
    return fma(-four_p, p, four_p);
  } else {
    return (p * -4.0f) * (p - 1.0f);
  }
}

// ndtri(p) / (p - 1/2). The fit is centred on its range, where its terms do not cancel.
template <class V>
OMF_INLINE V centre_ratio(const V& minus_w) {
  constexpr typename V::Scalar kRootTwoPi = 2.5066282746310007;
  return fma(centre_slope(minus_w + kTailRoot * kTailRoot / 2), minus_w, kRootTwoPi);
}

template <class V>
OMF_INLINE V tail_size(const V& minus_w) {
  const V root = sqrt(-minus_w);
  // The fit's argument stays finite so that the ends give infinity, not NaN.
  return fma(root, kTailSlope, tail_rest(min(root, 28.0f) - kTailRoot));
}

struct Value {
  template <class V>
  OMF_INLINE V operator()(const V& p) const {
    const V minus_w = log(scaled_variance(p));
    const V offset = p - 0.5f;
    V result = centre_ratio(minus_w) * offset;
    const auto in_tail = minus_w < -kTailRoot * kTailRoot;
    if (any(in_tail)) result = select(in_tail, copysign(tail_size(minus_w), offset), result);
    return result;
  }
};

// 1 / phi(ndtri(p)) would multiply ndtri's error by ndtri(p)^2. But 4 p (1 - p) times it is a
// slowly falling function of w, so that is fitted instead.
struct Derivative {
  template <class V>
  OMF_INLINE V operator()(const V& p) const {
    const V variance = scaled_variance(p);
    const V minus_w = log(variance);
    V scaled = centre_scaled_derivative(minus_w + kTailRoot * kTailRoot / 2);
    const auto in_tail = minus_w < -kTailRoot * kTailRoot;
    if (any(in_tail)) {
      const V root = min(sqrt(-minus_w), kIsFloat<V> ? 10.1f : 27.3f);
      scaled = select(in_tail, tail_scaled_derivative(root - kTailRoot), scaled);
    }
    // Scaled, because a tile divides by a subnormal as by zero; abs, because p = -0 gives +inf too.
    return (scaled * 64.0f) / abs(variance * 64.0f);
  }
};

}  // namespace omf::op_ndtri
