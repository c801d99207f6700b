// The three expansions of the incomplete gamma function. Each has a fixed number of terms, summed
// from the last, so no lane waits for another to converge.
#pragma once

#include "kernel/coefficients.h"
#include "kernel/prefactor.h"
#include "omf/math/normal.h"

namespace omf::op_gammainc {

// A quantity and its derivative in a.
template <class V>
struct Sloped {
  V value;
  V slope;
};

// --- Continued fractions

constexpr float kUniformShape = 24;  // below it, they serve every x
constexpr float kLeastUpperX = 1.5f;

// Whether Q is computed, rather than P. On the border the two fractions converge equally fast.
template <class V>
OMF_INLINE typename V::Mask is_upper(const V& a, const V& x) {
  return x >= select(a < kUniformShape, max(a * 0.9f, kLeastUpperX), a);
}

// b(0) + 1 c(1) / (b(1) + 2 c(2) / (b(2) + ...)), with
//   b(n) = x - a + 1 + 2 n,  c(n) = a - n   in upper lanes, where Q = F a / it (Legendre's);
//   b(n) = a - x + 1 + n,    c(n) = x       in the others, where P = F (1 + x / it).
// One loop serves both. Without kSlope the slope is not computed.
template <bool kSlope, class V, class T = typename V::Scalar>
OMF_INLINE Sloped<V> fraction(const V& a, const V& x, const typename V::Mask& upper) {
  // The rest beyond this depth is found by taking it to grow by kGrowth a level. That is a
  // quadratic, and saves a third of the levels. The pair leaves an error of about an ULP.
  constexpr int kDepth = kIsFloat<V> ? (kSlope ? 14 : 12) : 40;
  constexpr T kGrowth = kIsFloat<V> ? 1.25 : 1.095;
  constexpr T kNext = kDepth + 1;
  const V is_up = select(upper, splat(a, T(1)), T(0));
  const V sign = fma(is_up, T(-2), T(1));  // the slope of b
  const V step = is_up + T(1);
  const V first_b = (a - x) * sign + T(1);
  const V first_c = select(upper, a, x);

  V value = fma(step, T(kDepth), first_b) + kGrowth;
  V slope =
      sqrt(min(fma(value, value, fma(is_up, -kNext, first_c) * (4 * kNext)), Limits<T>::kMax));
  value = (value + slope) * T(0.5f);
  if constexpr (kSlope) slope = fma(is_up, kNext, sign * value) / slope;
  value = value - kGrowth;
  for (int level = kDepth; level > 0; --level) {
    const T n = static_cast<T>(level);
    if constexpr (kSlope && !V::kOnTile) {  // where a division costs more than two products
      const V inverse = T(1) / value;
      const V term = fma(is_up, -n, first_c) * inverse;
      slope = fma((is_up - term * slope) * inverse, n, sign);
      value = fma(term, n, fma(step, n - 1, first_b));
    } else {
      const V term = fma(is_up, -n, first_c) / value;
      if constexpr (kSlope) slope = fma((is_up - term * slope) / value, n, sign);
      value = fma(term, n, fma(step, n - 1, first_b));
    }
  }
  return {value, slope};
}

// --- The power series of Q, for a < 1 and x < kLeastUpperX, where 1 - P would cancel

template <class V>
struct SmallShapeSum {
  const V& a;
  const V& x;

  // The sum of (-x)^n / (n! (a + n)) from n = 1.
  template <class T, int N>
  OMF_INLINE V operator()(const T (&c)[N]) const {
    V sum = c[N - 1] / (a + T(N - 1));
    for (int n = N - 2; n > 0; --n) sum = fma(sum, x, c[n] / (a + static_cast<T>(n)));
    return sum * x;
  }
};

// Q = 1 - x^a / Gamma(1 + a) (1 + a sum), DLMF 8.7.1, with the ones cancelled by hand.
template <class V, class T = typename V::Scalar>
OMF_INLINE V small_shape_upper(const V& a, const V& x, const V& log_x) {
  const V sum = with_exponential_series<V>(SmallShapeSum<V>{a, x}) * a;
  const V power = expm1(a * log_x);
  const V excess = fma(rgamma1p_minus_1(a), power + T(1), power);
  return abs(fma(sum, excess + T(1), excess));  // not -0
}

// --- Temme's uniform expansion, DLMF 8.12
//
// With mu = x / a - 1 and eta^2 / 2 = mu - log(1 + mu), a tail is the integral of
// exp(-a eta^2 / 2) f, where f = eta / mu. Write f = c + eta B - B' / a. Then c gives an erfc, and
// B is integrated exactly. The power series of B follows from that of f by a recurrence.

template <class V>
OMF_INLINE typename V::Mask is_uniform(const V& a, const V& x) {
  return (a >= kUniformShape) & (abs(x - a) < a * 0.3f);
}

template <class V>
struct UniformSum {
  V constant;  // c
  V series;    // B(eta)
};

// The slope in a has the further factor log x - psi(a) = log(1 + mu) + shift, which turns f into
// eta + (shift - eta^2 / 2) f. That factor's mean is zero, so c is too: the slope has no erfc.
template <bool kSlope, class V>
struct UniformRecurrence {
  const V& inverse_a;
  const V& eta;
  const V& shift;

  template <class T, int N>
  OMF_INLINE V source(const T (&f)[N], int m) const {
    if constexpr (kSlope) {
      return fma(shift, f[m], m == 1 ? T(1) : f[m - 2] * T(-0.5f));
    } else {
      return splat(eta, f[m]);
    }
  }

  template <class T, int N>
  OMF_INLINE UniformSum<V> operator()(const T (&f)[N]) const {
    V above = source(f, N - 1);  // the coefficient of eta^(m + 1) in B
    V here = source(f, N - 2);
    V series = fma(above, eta, here);
    for (int m = N - 3; m > 0; --m) {
      const V below = fma(above * inverse_a, static_cast<T>(m + 1), source(f, m));
      series = fma(series, eta, below);
      above = here;
      here = below;
    }
    return {fma(above, inverse_a, T(1)), series};
  }
};

template <class V>
OMF_INLINE V eta_of(const V& mu) {
  return copysign(sqrt(abs(small_log1p_minus_x(mu)) * 2.0f), mu);
}

// The nearer tail, over the prefactor's exponential.
template <class V, class T = typename V::Scalar>
OMF_INLINE V uniform_tail(const V& a, const V& eta, const V& scale) {
  const V inverse_a = T(1) / a;
  const UniformSum<V> sum =
      with_uniform_series<V>(UniformRecurrence<false, V>{inverse_a, eta, eta});
  const V normal = erfcx_nonnegative(abs(eta) * sqrt(a * T(0.5f))) * sum.constant;
  const V correction = sum.series * scale;
  return fma(normal, T(0.5f), select(eta >= T(0), correction, -correction));
}

// dQ/da over F.
template <class V, class T = typename V::Scalar>
OMF_INLINE V uniform_slope(const V& a, const V& x) {
  const V eta = eta_of((x - a) / a);
  const V inverse_a = T(1) / a;
  const V shift = inverse_a * T(0.5f) - far_stirling_slope(inverse_a);
  return with_uniform_series<V>(UniformRecurrence<true, V>{inverse_a, eta, shift}).series;
}

}  // namespace omf::op_gammainc
