// Debye's expansion, DLMF 10.41.3 and 10.41.4, as a series for the logarithm. With
// r = sqrt(v^2 + x^2), q = (v / r)^2, and s = 1 for I and -1 for K, that logarithm is
//   s (r - v asinh(v / x)) - log(2 r pi^s) / 2 + the sum of E_k(q) (s / r)^k.
// It needs only a large r, so it serves v = 0 too.
#pragma once

#include "kernel/log_coefficients.h"
#include "omf/math/gamma.h"

namespace omf::op_modified_bessel::real_order {

template <class T>
constexpr T kLog2 = T(0.69314718055994530942);

template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_near(const V& v, const V& x) {
  constexpr T kRadius = kIsFloat<V> ? 12 : 32;
  return fma(v, v, x * x) < kRadius * kRadius;
}

template <class V>
struct DebyeSum {
  V value;
  V in_log_t;  // derivatives, for t = s / r
  V in_q;
};

template <int kTerms, class V, class T = typename V::Scalar>
OMF_INLINE DebyeSum<V> debye_sum(const V& t, const V& q) {
  const V zero = splat(t, T(0));
  DebyeSum<V> sum{zero, zero, zero};
  for (int k = kTerms; k > 0; --k) {
    const T* c = DebyeTable<T>::c + (k - 1) * (k + 2) / 2;
    V e = splat(t, c[k]);
    V slope = zero;
    for (int j = k - 1; j >= 0; --j) {
      slope = fma(slope, q, e);
      e = fma(e, q, c[j]);
    }
    sum.value = (sum.value + e) * t;
    sum.in_log_t = fma(e, static_cast<T>(k), sum.in_log_t) * t;
    sum.in_q = (sum.in_q + slope) * t;
  }
  return sum;
}

// The slope in v takes every term of the table. The others are larger, and need fewer.
template <class V>
constexpr int kAllTerms = kIsFloat<V> ? 8 : 16;
template <class V>
constexpr int kFewTerms = kIsFloat<V> ? 5 : 12;

template <int kSign, class V, class T = typename V::Scalar>
struct Debye {
  const V& v;
  const V& x;
  V larger, stretch;  // r is their product, which may overflow
  V inverse_r, sine, cosine;

  OMF_INLINE Debye(const V& order, const V& argument)
      : v(order),
        x(argument),
        larger(max(v, x)),
        stretch(stretch_of(min(v, x) / larger)),
        inverse_r(T(1) / stretch / larger),
        sine(v / larger / stretch),
        cosine(x / larger / stretch) {}

  static OMF_INLINE V stretch_of(const V& ratio) { return sqrt(fma(ratio, ratio, T(1))); }

  // asinh(v / x)
  OMF_INLINE V angle() const {
    const V ratio = v / x;
    const V usual = log1p(fma(ratio, sine / (cosine + T(1)), ratio));
    const auto steep = ratio > T(0x1p100f);
    if (!any(steep)) return usual;
    return select(steep, log(v) - log(x) + kLog2<T>, usual);
  }

  template <int kTerms>
  OMF_INLINE DebyeSum<V> sum() const {
    return debye_sum<kTerms>(inverse_r * T(kSign), sine * sine);
  }

  OMF_INLINE V value() const {
    constexpr T kConstant = kSign > 0 ? -kHalfLogTwoPi<T> : T(0.22579135264472743236);
    const V log_r = log_of_normal(min(larger * stretch, Limits<T>::kMax));
    const V rest = fma(log_r, T(-0.5f), sum<kFewTerms<V>>().value + kConstant);
    return fma(stretch - v / larger * angle(), larger * T(kSign), rest);
  }

  OMF_INLINE V dx() const {
    const DebyeSum<V> s = sum<kFewTerms<V>>();
    const V rest = fma(sine * sine * T(2), s.in_q, s.in_log_t + T(0.5f));
    return fma(larger / x, stretch * T(kSign), -(rest * cosine * inverse_r));
  }

  OMF_INLINE V dv() const {
    const DebyeSum<V> s = sum<kAllTerms<V>>();
    const V rest = fma(cosine * cosine * T(-2), s.in_q, s.in_log_t + T(0.5f));
    return fma(angle(), T(-kSign), -(rest * sine * inverse_r));
  }
};

// K0(x) / I0(x). The expansion is even in v, and this is the slope that it misses at v = 0.
template <class V, class T = typename V::Scalar>
OMF_INLINE V far_k0_over_i0(const V& x) {
  const V t = T(1) / x;
  const V zero = splat(x, T(0));
  const V odd = debye_sum<kAllTerms<V>>(-t, zero).value - debye_sum<kAllTerms<V>>(t, zero).value;
  const V root = exp(-x);
  return exp(odd) * detail::kPi<T> * root * root;
}

}  // namespace omf::op_modified_bessel::real_order
