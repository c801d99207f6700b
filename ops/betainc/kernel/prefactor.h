// The powers of x and 1 - x that every method gives a multiple of.
#pragma once

#include "kernel/point.h"

namespace omf::op_betainc {

// log(1 + e) - e, where 1 + e = x factor.
template <class V>
OMF_INLINE V log_excess(const V& e, const V& x, const V& factor) {
  return select(suits_small_log1p(e), small_log1p_minus_x(e), log_of_product(x, factor) - e);
}

// What the rounded `sum` of two numbers has lost.
template <class V>
OMF_INLINE V lost_in_sum(const V& first, const V& second, const V& sum) {
  const V part = sum - first;
  return (first - (sum - part)) + (second - part);
}

// (a - 1) log_excess for 1 + e = x (a + b + 2) / (a + 1), with the rounding of e added back, here
// and in the exponent's -2 e. It matters because a density near 1 can have an exponent of -15.
template <class V, class T = typename V::Scalar>
OMF_INLINE V careful_term(const V& e, const Point<V>& at) {
  const V one = splat(e, T(1));
  const V next_a = at.a + one;
  const V next_b = at.b + one;
  const V total = next_a + next_b;
  const V a_lost = lost_in_sum(at.a, one, next_a);
  const V total_lost = lost_in_sum(next_a, next_b, total) + a_lost + lost_in_sum(at.b, one, next_b);
  const V x_lost = select(at.x > at.y, (one - at.x) - at.y, T(0));
  const Sum<V> left = two_product(at.x, total);
  const Sum<V> step = two_product(next_a, e);
  const V right = next_a + step.hi;
  const V left_lost = fma(at.x, total_lost, fma(x_lost, total, left.lo));
  const V right_lost = fma(a_lost, e + one, lost_in_sum(next_a, step.hi, right) + step.lo);
  V e_lost = ((left.hi - right) + (left_lost - right_lost)) / next_a;
  e_lost = select(abs(e_lost) <= abs(e) * (8 * Limits<T>::kEpsilon), e_lost, T(0));

  // As in small_log1p_minus_x: 2 atanh(s) - e = 2 (atanh(s) - s) - e s, for s = e / (2 + e).
  const V s = e / (e + T(2));
  const Sum<V> product = two_product(e, s);
  const V s_error = (fma(s, T(-2), e) - product.hi) - product.lo;  // times 2 + e
  const V lost = -fma(s_error, T(0.5f), e_lost) * e / (e + one);
  const V square = s * s;
  const V tail = fma(square * s, detail::wide_atanh_remainder(square), lost - product.lo);
  const auto near = suits_small_log1p(e);
  const auto from_e = e > T(-0.99f);  // where 1 + e has digits left
  const V logarithm =
      log_of_product(select(from_e, e + one, at.x), select(from_e, one, total / next_a));
  const V far = (logarithm - e) - select(from_e, e / (e + one) * e_lost, T(0));
  return fma(select(near, tail - product.hi, far), at.a - one, e_lost * T(-2));
}

// scale root^2. The exponential is halved, so that it underflows no sooner than a result does.
template <class V>
struct Prefactor {
  V scale;
  V root;
  V exponent;  // log root^2
};

template <class V>
OMF_INLINE V times(const Prefactor<V>& prefactor, const V& factor) {
  return prefactor.scale * factor * prefactor.root * prefactor.root;
}

// P = x^a y^b Gamma(a + b + 1) / (Gamma(a + 1) Gamma(b + 1)), or else the density, for 0 < x < 1.
//
// This is Stirling's formula at A = a + 1, B = b + 1 and C = A + B, which suits tiny shapes too.
// It leaves (x C / A)^a (y C / B)^b, whose bases are 1 - mu / A and 1 + mu / B. The linear terms of
// their logarithms nearly cancel, and are summed by hand.
template <bool Density>
struct PrefactorOf {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE Prefactor<V> operator()(const Point<V>& at) const {
    const V next_a = at.a + T(1);
    const V next_b = at.b + T(1);
    const V total = next_a + next_b;
    const V mu = at.lambda + (at.y - at.x);
    const V below = -mu / next_a;
    const V above = mu / next_b;
    V exponent =
        stirling_remainder(total) - stirling_remainder(next_a) - stirling_remainder(next_b);
    exponent = fma(below + above, T(Density ? -2 : -1), exponent);
    if constexpr (Density && !V::kOnTile) {
      const V in_x = careful_term(below, at);
      const V in_y = careful_term(above, mirrored(at));
      exponent = (exponent + in_x) + in_y;
    } else {
      exponent =
          fma(log_excess(below, at.x, total / next_a), Density ? at.a - T(1) : at.a, exponent);
      exponent =
          fma(log_excess(above, at.y, total / next_b), Density ? at.b - T(1) : at.b, exponent);
    }
    constexpr T kInverseTwoPi = T(0.15915494309189535);
    V scale = sqrt(total / next_a / next_b * kInverseTwoPi) * (total / (total - T(1)));
    if constexpr (Density) scale = reduced_shape(at) * scale * (total / next_a) * (total / next_b);
    return {scale, exp(exponent * T(0.5f)), exponent};
  }
};

}  // namespace omf::op_betainc
