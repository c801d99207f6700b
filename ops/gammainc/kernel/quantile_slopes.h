// The quantile's derivatives where its rounded x cannot give them: that has underflowed, or its
// last place is too large a part of a deviation.
#pragma once

#include "kernel/quantile.h"

namespace omf::op_gammainc {

// Here P is x^a / Gamma(a + 1), and log x stands in for x.
template <class V>
OMF_INLINE typename V::Mask may_underflow(const V& a, const V& p, const V& q, const V& x) {
  return is_inside(a, p, q) & (a < kStirlingShape) & is_tiny(a, x);
}

// log(x / p^power).
template <class V, class T = typename V::Scalar>
OMF_INLINE V tiny_log_quantile(const V& a, const V& p, const V& q, T power) {
  const V lift = select(a < kTinyShape<T>, splat(a, kShapeLift<T>), T(1));
  return fma(log_lower(p, q) * lift, T(1) - a * power, lgamma1p(a * lift)) / (a * lift);
}

// dx/da = x (psi(a + 1) - log x) / a.
template <class V, class T = typename V::Scalar>
OMF_INLINE V tiny_quantile_da(const V& a, const V& p, const V& q) {
  const V log_x = max(tiny_log_quantile(a, p, q, T(0)), T(-2000));  // finite, past any underflow
  return times_exp(-prefactor_slope(a, log_x), log_x - log(a));
}

// dx/dp = x / (a p).
template <class V, class T = typename V::Scalar>
OMF_INLINE V tiny_quantile_dp(const V& a, const V& p, const V& q) {
  return exp(tiny_log_quantile(a, p, q, T(1)) - log(a));
}

template <class V>
OMF_INLINE typename V::Mask is_narrow(const V& a, const V& x) {
  return (a >= 1024.0f) & is_uniform(a, x);
}

// dx/dp in such lanes. Newton's method finds mu = x / a - 1 itself. The density's exponential is
// then the tail over `uniform_tail`, which hardly depends on mu.
template <class V, class T = typename V::Scalar>
OMF_INLINE V narrow_quantile_dp(const V& given, const V& p, const V& q) {
  constexpr int kSteps = kIsFloat<V> ? 1 : 3;
  // From here on the result grows as sqrt(a), and mu^2 could underflow.
  constexpr T kNormalShape = kIsFloat<V> ? 0x1p70 : 0x1p150;
  const V a = min(given, kNormalShape);
  const V scale = prefactor_scale(a);
  V mu = guess_from_normal(a, p, log(min(p, q)));
  for (int steps = 0;; ++steps) {
    const V eta = eta_of(mu);
    const V tail = uniform_tail(a, eta, scale);
    const V target = select(eta >= T(0), q, p);
    const V reach = fma(tail, mu, tail);
    if (steps == kSteps) return full_quotient(reach / prefactor_scale(given), target);
    const V exponent = a * small_log1p_minus_x(mu) - stirling_remainder(a);
    const V step = (exponent - log(target) + log_of_normal(tail)) * reach / (a * scale);
    mu = mu + select(eta >= T(0), step, -step);
  }
}

}  // namespace omf::op_gammainc
