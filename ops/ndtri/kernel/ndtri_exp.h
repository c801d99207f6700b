// ndtri(p) at p = exp(y). ndtri.h needs only p - 1/2 and w = -log(4 p (1 - p)), and both follow
// from y without rounding p. Where p would underflow, an asymptotic series takes over.
#pragma once

#include "kernel/ndtri.h"
#include "omf/functions.h"
#include "omf/math/normal.h"

namespace omf::op_ndtri {

// The series is exact to rounding below this y, and the tail's fits reach it.
template <class V>
constexpr float kSeriesStart = kIsFloat<V> ? -100.0f : -740.0f;

template <class V>
struct Probability {
  OMF_INLINE explicit Probability(const V& y) : offset(y), complement(y), minus_w(y) {
    using T = typename V::Scalar;
    constexpr T kLog2 = 0.6931471805599453;
    constexpr T kLog2Rest = kIsFloat<V> ? -1.904654299957768e-09 : 2.3190468138462996e-17;
    const V log_twice = y + kLog2 + kLog2Rest;  // the first sum is exact beside the zero
    // One expm1 gives p - 1 near p = 1, and 2 p - 1 elsewhere. The other follows without loss.
    const auto upper = y > -0.25f;
    const V step = expm1(select(upper, y, log_twice));
    offset = select(upper, step + 0.5f, step * 0.5f);
    complement = select(upper, step * -2.0f, 1.0f - step);
    minus_w = log_twice + log(complement);
  }
  OMF_INLINE ~Probability() {}

  V offset;      // p - 1/2
  V complement;  // 2 (1 - p)
  V minus_w;
};

// With s = -2 y and L = log(2 pi s), inverting the asymptotic series of log Phi gives
//   x^2 = s - L + (L - 2) / s + (L^2 / 2 - 3 L + 7) / s^2 + ...
template <class V>
OMF_INLINE V series_size(const V& y) {
  using T = typename V::Scalar;
  constexpr T kLogFourPi = 2.5310242469692907;
  const V l = log_of_normal(min(-y, Limits<T>::kMax)) + kLogFourPi;
  const V inverse = -0.5f / y;
  V sum = fma(fma(l, 0.5f, -3.0f), l, 7.0f);
  if constexpr (!kIsFloat<V>) {
    constexpr T kThird[] = {T(-107) / 3, 17, T(-7) / 2, T(1) / 3};
    constexpr T kFourth[] = {T(1489) / 6, -124, 29, T(-23) / 6, T(1) / 4};
    sum = fma(fma(polynomial(l, kFourth), inverse, polynomial(l, kThird)), inverse, sum);
  }
  const V rest = fma(fma(sum, inverse, l - 2.0f), inverse, -l);
  return sqrt(fma(y, -0.5f, rest * 0.25f)) * 2.0f;  // a quarter of x^2 cannot overflow
}

template <class V>
OMF_INLINE typename V::Mask in_tail(const Probability<V>& p) {
  return p.minus_w < (V::kOnTile ? kWideMinusW : -kTailRoot * kTailRoot);
}

template <class V>
OMF_INLINE V quantile(const V& y, const Probability<V>& p) {
  V result = p.offset;
  if constexpr (V::kOnTile) {
    result = wide_ratio(p.minus_w) * p.offset;
  } else {
    result = centre_ratio(p.minus_w) * p.offset;
  }
  const auto tail = in_tail(p);
  if (!any(tail)) return result;
  result = select(tail, copysign(tail_size(p.minus_w), p.offset), result);
  const auto far = y < kSeriesStart<V>;
  return any(far) ? select(far, -series_size(y), result) : result;
}

// p ndtri'(p), which is 1 / h(-x) for the hazard function h.
template <class V>
OMF_INLINE V quantile_slope(const V& y, const Probability<V>& p) {
  V scaled = p.minus_w;  // 4 p (1 - p) ndtri'(p)
  if constexpr (V::kOnTile) {
    scaled = wide_scaled_derivative(p.minus_w);
  } else {
    scaled = centre_scaled_derivative(p.minus_w + kTailRoot * kTailRoot / 2);
  }
  const auto tail = in_tail(p);
  if (any(tail)) {
    scaled = select(tail, Derivative::scaled_tail(p.minus_w), scaled);
    const auto far = y < kSeriesStart<V>;
    if (any(far)) {
      const V a = series_size(y);
      scaled = select(far, 4.0f / (a + hazard_excess(min(a, kFarTail<V>))), scaled);
    }
  }
  return Derivative::unscaled(scaled, p.complement * 2.0f);
}

struct OfLog {
  template <class V>
  OMF_INLINE V operator()(const V& y) const {
    return quantile(y, Probability<V>(y));
  }
};

struct OfLogSlope {
  template <class V>
  OMF_INLINE V operator()(const V& y) const {
    return quantile_slope(y, Probability<V>(y));
  }
};

// x'' = x' (1 + x x'). Below zero that bracket cancels, but it equals x' (h(a) - a) at a = -x.
struct OfLogCurvature {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& y) const {
    const Probability<V> p(y);
    const V x = quantile(y, p);
    const V slope = quantile_slope(y, p);
    return slope * select(x < 0.0f, slope * hazard_excess_anywhere(-x), fma(x, slope, 1.0f));
  }
};

}  // namespace omf::op_ndtri
