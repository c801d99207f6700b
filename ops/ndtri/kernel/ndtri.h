// The standard normal quantile. On the CPU it is a polynomial in each half octave of min(p, 1 - p),
// down to 1e-5. All else here is a function of w = -log(4 p (1 - p)).
//
// In w, ndtri(p) / (p - 1/2) is smooth out to p = 0.00048, so one polynomial covers 99.9% of
// uniform input. Beyond that |ndtri| is nearly sqrt(2 w), and a small rational term corrects it.
//
// A tile holds thousands of values, so nearly every one would have some of that 0.1%. There a wide
// rational fit takes the polynomial's place. It covers 0, 1 and every p from 7.5e-9 between them,
// which is all that torch.rand gives in float32 and the half types.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/constants.h"

namespace omf::op_ndtri {

constexpr float kPiecesStart = 0x1.4p-17f;
constexpr float kTailRoot = 2.5f;
constexpr float kTailSlope = 1.4140625f;
constexpr float kWideVariance = 0x1p-25f;  // 4 p (1 - p) where the wide fits end
constexpr float kWideMinusW = -17.32868f;  // its logarithm
constexpr float kWideSlope = 0.5625f;
template <class V>
constexpr typename V::Scalar kSlopeAtHalf = detail::kRootTwoPi<typename V::Scalar>;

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
  return fma(centre_slope(minus_w + kTailRoot * kTailRoot / 2), minus_w, kSlopeAtHalf<V>);
}

// The same on a tile, whose logarithm of zero is -inf: the fit's argument stays finite so that the
// ends give infinity. Most of the slope stands outside the fit, which damps its rounding errors.
template <class V>
OMF_INLINE V wide_ratio(const V& minus_w) {
  return fma(wide_slope_rest(max(minus_w, kWideMinusW)) - kWideSlope, minus_w, kSlopeAtHalf<V>);
}

// Not judged by w, because a tile's logarithm may take a subnormal for zero.
template <class V>
OMF_INLINE typename V::Mask past_wide_fit(const V& variance) {
  return (variance < kWideVariance) & ~(variance == 0.0f);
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
    if constexpr (V::kOnTile) {
      const V variance = scaled_variance(p);
      const V result = wide_ratio(log_of_normal(variance)) * (p - 0.5f);
      const auto in_tail = past_wide_fit(variance);
      if (!any(in_tail)) return result;
      return select(in_tail, -tail_size(log(variance)), result);  // no float is this close to 1
    } else {
      const V least = min(p, 1.0f - p);
      V size = lower_quantile(least);
      const auto in_tail = least < kPiecesStart;
      if (any(in_tail)) {
        size = select(in_tail, tail_size(log(scaled_variance(p))), size);
      }
      return copysign(size, p - 0.5f);
    }
  }
};

// 1 / phi(ndtri(p)) would multiply ndtri's error by ndtri(p)^2. But 4 p (1 - p) times it is a
// slowly falling function of w, so that is fitted instead.
struct Derivative {
  template <class V>
  OMF_INLINE V operator()(const V& p) const {
    const V variance = scaled_variance(p);
    if constexpr (V::kOnTile) {
      // abs, because p = -0 gives +inf too.
      const V result =
          wide_scaled_derivative(max(log_of_normal(variance), kWideMinusW)) / abs(variance);
      const auto in_tail = past_wide_fit(variance);
      if (!any(in_tail)) return result;
      return select(in_tail, unscaled(scaled_tail(log(variance)), variance), result);
    } else {
      const V minus_w = log(variance);
      V scaled = centre_scaled_derivative(minus_w + kTailRoot * kTailRoot / 2);
      const auto in_tail = minus_w < -kTailRoot * kTailRoot;
      if (any(in_tail)) scaled = select(in_tail, scaled_tail(minus_w), scaled);
      return unscaled(scaled, variance);
    }
  }

  template <class V>
  OMF_INLINE static V scaled_tail(const V& minus_w) {
    const V root = min(sqrt(-minus_w), kIsFloat<V> ? 10.1f : 27.3f);
    return tail_scaled_derivative(root - kTailRoot);
  }

  // Both are enlarged, because a tile divides by a subnormal as by zero.
  template <class V>
  OMF_INLINE static V unscaled(const V& scaled, const V& variance) {
    return (scaled * 64.0f) / abs(variance * 64.0f);
  }
};

}  // namespace omf::op_ndtri
