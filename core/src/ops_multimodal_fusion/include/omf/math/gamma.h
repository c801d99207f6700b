// Building blocks for the gamma function's family, for every lane type. Each holds only in the
// range that it states, and keeps a NaN. core/tests/test_functions.py has their error bounds.
//
// S(x) = lgamma(x) - (x - 1/2) log x + x - log(2 pi) / 2 is Stirling's remainder, about 1 / (12 x).
// So psi(x) = log x - 1 / (2 x) + S'(x), and Gamma(x) = sqrt(2 pi / x) (x / e)^x exp(S(x)).
#pragma once

#include "omf/functions.h"
#include "omf/math/gamma_coefficients.h"

namespace omf {

template <class T>
constexpr T kHalfLogTwoPi = T(0.91893853320467274178);

namespace detail {

template <class T>
constexpr T kTwelfth = T(1.0 / 12);

template <class V>
struct RationalAt {
  const V& t;

  template <class T, int N>
  OMF_INLINE V operator()(const T (&p)[N], const T (&q)[N]) const {
    return rational(t, p, q);
  }
};

template <class V>
struct Secant {
  V value;  // at t
  V slope;  // between t and u
};

// Horner's partial sums at t are the coefficients of (c(u) - c(t)) / (u - t) in u.
template <class V, class T, int N>
OMF_INLINE Secant<V> secant(const V& t, const V& u, const T (&c)[N]) {
  V value = fma(t, c[N - 1], c[N - 2]);
  V slope = fma(u, c[N - 1], value);
  for (int i = N - 3; i > 0; --i) {
    value = fma(value, t, c[i]);
    slope = fma(slope, u, value);
  }
  return {fma(value, t, c[0]), slope};
}

// (f(t) - f(u)) / (t - u) for f(t) = t^Power p(t) / q(t), where Power is 3 or 4.
template <int Power, class V>
struct TailSecant {
  const V& t;
  const V& u;

  template <class T, int N>
  OMF_INLINE V operator()(const T (&p)[N], const T (&q)[N]) const {
    const Secant<V> above = secant(u, t, p);
    const Secant<V> below = secant(u, t, q);
    const V at_u = above.value / below.value;
    const V slope = (above.slope - at_u * below.slope) / fma(t - u, below.slope, below.value);
    const V square = t * t;
    if constexpr (Power == 3) {
      return fma(square * t, slope, fma(t + u, u, square) * at_u);
    } else {
      return fma(square * square, slope, fma(u, u, square) * (t + u) * at_u);
    }
  }
};

}  // namespace detail

// S(x) for 1 <= x <= inf. Below 1, use lgamma1p.
template <class V, class T = typename V::Scalar>
OMF_INLINE V stirling_remainder(const V& x) {
  const V t = T(1) / x;
  const V tail = detail::with_stirling_tail<false, V>(detail::RationalAt<V>{t});
  return fma(t * t, tail, detail::kTwelfth<T>) * t;
}

// S'(x) = psi(x) - log x + 1 / (2 x) for 1 <= x <= inf.
template <class V, class T = typename V::Scalar>
OMF_INLINE V stirling_slope(const V& x) {
  const V t = T(1) / x;
  const V square = t * t;
  const V tail = detail::with_stirling_tail<true, V>(detail::RationalAt<V>{t});
  return fma(square, tail, detail::kTwelfth<T>) * -square;
}

// S'(x) for x >= 8, from t = 1 / x, with no division and half the terms.
template <class V>
OMF_INLINE V far_stirling_slope(const V& t) {
  const V square = t * t;
  return detail::far_stirling_slope_factor(square) * square;
}

// (S(x) - S(y)) / (t - u) and (S'(y) - S'(x)) / (t - u), from t = 1 / x and u = 1 / y in [0, 1].
// They do not cancel however close y = x + h is to x, and t - u is h t u. In double the
// error grows as both near 1, to 6 and 32 ULP.
template <class V, class T = typename V::Scalar>
OMF_INLINE V stirling_remainder_secant(const V& t, const V& u) {
  return detail::with_stirling_tail<false, V>(detail::TailSecant<3, V>{t, u}) + detail::kTwelfth<T>;
}
template <class V, class T = typename V::Scalar>
OMF_INLINE V stirling_slope_secant(const V& t, const V& u) {
  const V tail = detail::with_stirling_tail<true, V>(detail::TailSecant<4, V>{t, u});
  return fma(t + u, detail::kTwelfth<T>, tail);
}

template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask suits_small_log1p(const V& x) {
  return (x >= T(-0.75f)) & (x <= T(3));
}

// log(1 + x) - x in that range, with no logarithm: log(1 + x) = 2 atanh(s), s = x / (2 + x).
template <class V, class T = typename V::Scalar>
OMF_INLINE V small_log1p_minus_x(const V& x) {
  const V s = x / (x + T(2));
  const V square = s * s;
  return fma(square, detail::wide_atanh_remainder(square), -x) * s;
}

// lgamma(1 + x) for 0 <= x <= 2, relatively accurate at its zeros 0 and 1.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lgamma1p(const V& x) {
  return (detail::lgamma1p_factor(x) + T(0.4375f)) * (x * (x - T(1)));
}

}  // namespace omf
