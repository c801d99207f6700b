// The sum of (q + k)^-s over k >= 0, for q > 0: a fixed number of terms, and then the
// Euler-Maclaurin formula (DLMF 2.10.1). After N terms and M corrections the relative error is at
// most about ((2 M + 1) / (2 pi e N))^(2 M + 1), whatever s and q are.
#pragma once

#include "kernel/coefficients.h"

namespace omf::op_zeta {

// Every power is taken times exp(shift), so that none leaves the type's range before the sum does.
template <class V>
struct Scaling {
  V shift;
  V undo;  // exp(-shift)
};

// For a sum whose size is about exp(exponent).
template <class V, class T = typename V::Scalar>
OMF_INLINE Scaling<V> scaling_for(const V& exponent) {
  constexpr T kShift = kIsFloat<V> ? 40 : 64;
  constexpr T kGrowth = kIsFloat<V> ? 2.3538526683702e17 : 6.235149080811617e27;  // exp(kShift)
  const auto large = exponent > kShift, small = exponent < -kShift;
  return {select(large, -kShift, select(small, splat(exponent, kShift), T(0))),
          select(large, kGrowth, select(small, splat(exponent, 1 / kGrowth), T(1)))};
}

// The sum's derivative of order kInS (0 to 2) in s, or kInQ (0 or 1) in q, times
// (-1)^(kInS + kInQ) exp(shift). Without kAllDigits it is cut off at float's precision.
template <int kInS, int kInQ, bool kAllDigits>
struct Series {
  // At q = 1 the first term of a derivative in s vanishes, so it takes one more.
  static constexpr int kTerms = (kAllDigits ? 8 : 3) + (kInS > 0);
  static constexpr int kCorrections = kAllDigits ? 9 : 5;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& s, const V& q, const V& log_q, const V& shift) const {
    V sum = splat(s, T(0)), log_w = log_q, w = q;
#pragma GCC unroll 1
    for (int k = 1; k <= kTerms; ++k) {
      V term = exp(fma(-s, log_w, kInQ ? shift - log_w : shift));
      for (int i = 0; i < kInS; ++i) term = term * log_w;
      sum = sum + term;
      w = q + T(k);
      log_w = log_of_normal(w);
    }
    // The rest is w^-excess (1 / excess + ends).
    const V excess = kInQ ? s : s - T(1);
    const V power = exp(fma(-excess, log_w, shift));
    const Ends<V> ends = ends_at(kInQ ? s + T(1) : s, w);
    if constexpr (kInQ) return fma(s, fma(power, ends.value, sum), power);
    const V pole = T(1) / excess;
    V factor = pole + ends.value;
    if constexpr (kInS > 0) {
      const V descent = fma(pole, pole, -ends.slope);
      factor = fma(factor, log_w, descent);
      if constexpr (kInS == 2) {
        factor = fma(factor + descent, log_w, fma(pole * pole, pole + pole, ends.curvature));
      }
    }
    return fma(power, factor, sum);
  }

 private:
  template <class V>
  struct Ends {
    V value, slope, curvature;  // the derivatives are in s
  };

  // 1 / (2 w) + the sum of B(2 j) / (2 j)! s (s + 1) ... (s + 2 j - 2) / w^(2 j), by Horner's rule.
  template <class V, class T = typename V::Scalar>
  OMF_INLINE static Ends<V> ends_at(const V& s, const V& w) {
    const V step = T(1) / w;
    const V first = min(s, T(1000)) * step;  // beyond, this could overflow, and w^-s is 0
    V value = splat(s, T(0)), slope = value, curvature = value;
#pragma GCC unroll 32
    for (int i = 2 * kCorrections - 2; i >= 0; --i) {
      if (i % 2 == 0) value = value + T(kBernoulliRatios[i / 2]);
      const V factor = fma(step, T(i), first);
      curvature = fma(curvature, factor, (slope + slope) * step);
      slope = fma(slope, factor, value * step);
      value = value * factor;
    }
    return {(value + T(0.5)) * step, slope * step, curvature * step};
  }
};

}  // namespace omf::op_zeta
