// The power series for a small shape beside its end of the interval (DLMF 8.17.7):
//   I_x(a, b) = b / (a + b) exp(u) (1 + a S),
//   S = sum over n >= 1 of (1 - b)_n x^n / (n! (a + n)).
// Both u and a S vanish with a, so 1 - I and its derivatives keep their digits.
#pragma once

#include "kernel/point.h"

namespace omf::op_betainc {

// So x <= 1/4, and b x is too small for the terms' signs to cost more than a few bits.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask suits_series(const V& a, const V& b, const V& x) {
  return max(a, (b + T(6)) * x) <= T(1.5f);
}

// a S, and with Slope its derivative in a where `in_a` is 1, and in b where that is 0.
// With ToHalf it has the terms for x <= 1/2 and two shapes below 1.
template <bool Slope, bool ToHalf = false, class V, class T = typename V::Scalar>
OMF_INLINE Sloped<V> series(const Point<V>& at, const V& in_a) {
  constexpr int kTerms = (kIsFloat<V> ? 11 : 25) * (ToHalf ? 2 : 1);
  const V bx = at.b * at.x;
  const V x_in_b = Slope ? at.x * (T(1) - in_a) : at.x;
  V sum = splat(at.a, T(0));
  V slope = sum;
  for (T n = kTerms; n > 0; n -= 1) {
    const V inverse = T(1) / (at.a + n);
    const V ratio = fma(bx, -1 / n, at.x);
    sum = sum + inverse;
    if constexpr (Slope)
      slope = fma(x_in_b * sum, -1 / n, (slope - in_a * inverse * inverse) * ratio);
    sum = sum * ratio;
  }
  return {at.a * sum, Slope ? fma(at.a, slope, in_a * sum) : sum};
}

// u = a log x + lgamma(b + 1 + a) - lgamma(b + 1) - lgamma(1 + a), by Stirling's formula, for
// a <= 3 (b + 1). The caller gives the last term.
template <class V, class T = typename V::Scalar>
OMF_INLINE V series_exponent(const Point<V>& at, const V& log_factorial) {
  const V next_b = at.b + T(1);
  const V total = next_b + at.a;
  const V step = at.a / next_b;
  const V inverse = T(1) / total;
  const V remainder = fma(stirling_remainder_secant(T(1) / next_b, inverse), inverse, T(0.5f));
  const V rest = fma(at.b + T(0.5f), small_log1p_minus_x(step), -(remainder * step));
  return fma(at.a, log_of_product(at.x, total), rest - log_factorial);
}

// I_x(a, b) where `lower`, and elsewhere 1 - I_x(a, b).
template <class V, class T = typename V::Scalar>
OMF_INLINE V value_by_series(const Point<V>& at, const typename V::Mask& lower) {
  const V sum = series<false>(at, at.a).value;
  const V u = series_exponent(at, lgamma1p(at.a));
  const V power = exp(u);
  const V total = at.a + at.b;
  const V share = at.b / total;
  const V upper = at.a / total - share * fma(power, sum, expm1(u));
  return select(lower, share * fma(power, sum, power), upper);
}

}  // namespace omf::op_betainc
