// Temme's uniform expansion, for two large shapes and x within a few deviations below the mean.
//
// Let m = a b / (a + b), d = (a - b) / (a + b) and D = S(a) + S(b) - S(a + b), for Stirling's
// remainder S. Let -w^2 / 2 = a log(x (a + b) / a) + b log(y (a + b) / b), and
// u = lambda / sqrt(m). Then I_x(a, b) is exp(-D) times the integral from w up of phi(w) f, where
//   f = w / u = sum of F_n(d) (w / sqrt(m))^n.
// Term by term, that is P sqrt(m) times the sum of F_n(d) M_n / sqrt(m)^n, where M_0 is Mills'
// ratio at w, M_1 = 1 and M_n = w^(n - 1) + (n - 1) M_(n - 2).
#pragma once

#include "kernel/coefficients.h"
#include "kernel/point.h"
#include "omf/math/normal.h"

namespace omf::op_betainc {

template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask suits_expansion(const Point<V>& at) {
  const V m = reduced_shape(at);
  return (m >= T(kIsFloat<V> ? 32 : 100)) & (at.lambda < sqrt(m) * T(kIsFloat<V> ? 2.5f : 3.5f));
}

// The sum, and with Slope its derivative at fixed w, given those of d and of log(1 / sqrt(m)).
template <bool Slope, class V>
struct ExpansionSum {
  const Point<V>& at;
  const V& skew_slope;
  const V& log_slope;

  template <class T, int N>
  OMF_INLINE Sloped<V> operator()(const T (&c)[N]) const {
    const V w = sqrt(fma(at.a, small_log1p_minus_x(-at.lambda / at.a),
                         at.b * small_log1p_minus_x(at.lambda / at.b)) *
                     T(-2));
    const V mills = detail::kRootTwoPi<T> / scaled_hazard(w);
    const V skew = (at.a - at.b) / (at.a + at.b);
    const V square = skew * skew;
    const V small = T(1) / sqrt(reduced_shape(at));
    // Each M_n and w^(n - 1) is kept times small^n.
    V earlier = mills;
    V moment = small;
    V power = small;
    V sum = splat(w, T(0));
    V slope = sum;
    int index = 0;
    T n = 1;
    for (int order = 1; order <= kExpansionOrder<V>; ++order, n += 1) {
      V term = splat(w, c[index++]);
      V in_skew = Slope ? splat(w, T(0)) : term;
      for (int k = order / 2; k > 0; --k) {
        if constexpr (Slope) in_skew = fma(in_skew, square, term);
        term = fma(term, square, c[index++]);
      }
      if constexpr (Slope)
        in_skew = order % 2 ? fma(in_skew * square, T(2), term) : in_skew * skew * T(2);
      if (order % 2) term = term * skew;
      sum = fma(term, moment, sum);
      if constexpr (Slope)
        slope = fma(fma(term * log_slope, n, in_skew * skew_slope), moment, slope);
      power = power * w * small;
      const V before = earlier;
      earlier = moment;
      moment = fma(before * small * small, n, power);
    }
    return {sum + mills, slope};
  }
};

// I_x(a, b) / P.
template <class V>
OMF_INLINE V value_by_expansion(const Point<V>& at) {
  const Sloped<V> sum = with_expansion_terms<V>(ExpansionSum<false, V>{at, at.a, at.a});
  return sum.value * sqrt(reduced_shape(at));
}

// The derivative of I_x(a, b), over P: in a where `in_a`, and elsewhere in b.
template <class V, class T = typename V::Scalar>
OMF_INLINE V slope_by_expansion(const Point<V>& at, const typename V::Mask& in_a) {
  const V other = select(in_a, at.b, -at.a) / (at.a + at.b);
  const V skew_slope = other / (at.a + at.b) * T(2);
  const V log_slope = abs(other) / select(in_a, at.a, at.b) * T(-0.5f);
  const Sloped<V> sum = with_expansion_terms<V>(ExpansionSum<true, V>{at, skew_slope, log_slope});
  const V inverse = T(1) / select(in_a, at.a, at.b);
  const V drift = far_stirling_slope(T(1) / (at.a + at.b)) - far_stirling_slope(inverse);  // of -D
  // The integral's end moves too, which gives m log(1 + e) / lambda.
  const V e = select(in_a, -at.lambda, at.lambda) * inverse;
  const V bend = select(e == T(0), T(0), small_log1p_minus_x(e) / e);
  return fma(fma(drift, sum.value, sum.slope), sqrt(reduced_shape(at)), -fma(other, bend, other));
}

}  // namespace omf::op_betainc
