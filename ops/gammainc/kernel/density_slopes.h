// The derivatives of the density F a / x, for positive and finite x. Each is F times a weight, over
// a power of x. Any of the three may leave the type's range alone, so their logarithms are added.
#pragma once

#include "kernel/tails.h"

namespace omf::op_gammainc {

// log(F / x^power).
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_prefactor_over(const V& a, const V& x, float power) {
  const Prefactor<V> f = prefactor(a, x);
  const V small = (a - power) * f.logarithm - x;
  const V large = fma(log(x), T(-power), f.exponent);
  return select(a < kStirlingShape, small, large) + log_of_normal(f.scale);
}

// a (log x - psi(a)), which is finite as a vanishes.
template <class V, class T = typename V::Scalar>
OMF_INLINE V scaled_score(const V& a, const V& x) {
  const V mu = (x - a) / a;
  const auto near = (a >= kStirlingShape) & (abs(mu) < T(0.5f));
  const V logarithm = select(near, small_log1p_minus_x(mu) + mu, log_ratio(a, x));
  return fma(a, prefactor_slope(a, logarithm), T(1));
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V density_da(const V& a, const V& x) {
  const V weight = scaled_score(a, x);
  const V log_weight = log(min(abs(weight), Limits<T>::kMax));
  return copysign(exp(log_prefactor_over(a, x, 1) + log_weight), weight);
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V density_dx(const V& a, const V& x) {
  const V weight = select(a < T(2), a - T(1) - x, a - x - T(1));  // exact where it cancels
  return copysign(exp(log_prefactor_over(a, x, 2) + log(a) + log(abs(weight))), weight);
}

}  // namespace omf::op_gammainc
