// P, Q and their slope in a, from the expansion that suits each lane. a and x are positive and
// finite; other lanes get some number, in the same time.
#pragma once

#include "kernel/expansions.h"
#include "omf/math/quotient.h"

namespace omf::op_gammainc {

// Q where `upper`, and elsewhere P, over the prefactor's exponential.
template <class V, class T = typename V::Scalar>
OMF_INLINE V scaled_tail(const V& a, const V& x, const V& scale, const typename V::Mask& upper) {
  const auto uniform = is_uniform(a, x);
  V tail = scale;
  if (any(~uniform)) {
    const V denominator = fraction<false>(a, x, upper).value;
    const V quotient = select(upper, a, x) / denominator;
    tail = select(upper, quotient, quotient + T(1)) * scale;
  }
  if (any(uniform)) {
    const V eta = eta_of((x - a) / a);
    tail = select(uniform, uniform_tail(a, eta, scale), tail);
  }
  return tail;
}

// Where the fraction gave P > 1/2 for a shape below `limit`, so that Q has few digits left.
template <class V>
OMF_INLINE typename V::Mask is_nearly_one(const V& a, const V& x, const V& p, float limit) {
  const auto corner = (a < limit) & (x < kLeastUpperX);
  return corner & (p > 0.5f);
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V lower_tail(const V& a, const V& x, const Prefactor<V>& f) {
  const auto upper = is_upper(a, x);
  V p = times_exp(scaled_tail(a, x, f.scale, upper), f.exponent);
  // P is accurate as it is, but for a tiny shape its last digits should be those of 1 - Q.
  const auto nearly_one = is_nearly_one(a, x, p, 0x1p-6f);
  if (any(nearly_one)) p = select(nearly_one, small_shape_upper(a, x, f.logarithm), p);
  return select(upper | nearly_one, T(1) - p, p);
}

// Q in the lanes of `wanted`, and P in the others.
template <class V, class T = typename V::Scalar>
OMF_INLINE V either_tail(const V& a, const V& x, const Prefactor<V>& f,
                         const typename V::Mask& wanted) {
  auto upper = is_upper(a, x);
  V tail = times_exp(scaled_tail(a, x, f.scale, upper), f.exponent);
  auto nearly_one = is_nearly_one(a, x, tail, 1);
  nearly_one = nearly_one & wanted;
  if (any(nearly_one)) tail = select(nearly_one, small_shape_upper(a, x, f.logarithm), tail);
  upper = upper | nearly_one;
  const V other = T(1) - tail;
  return select(wanted, select(upper, tail, other), select(upper, other, tail));
}

// log x - psi(a + 1), which is the slope of log F.
template <class V, class T = typename V::Scalar>
OMF_INLINE V prefactor_slope(const V& a, const V& logarithm) {
  const auto small = a < kStirlingShape;
  const V shifted = select(small, a + T(1), a);
  V psi = stirling_slope(shifted) + select(small, T(-0.5f) / shifted, T(0.5f) / shifted);
  if (any(small)) psi = select(small, psi + log_of_normal(shifted), psi);
  return logarithm - psi;
}

// dQ/da over F. With kOfSample it is over the density instead, which gives dx/da at a fixed P.
// Neither holds F, so they keep their digits where F underflows.
template <bool kOfSample, class V, class T = typename V::Scalar>
OMF_INLINE V scaled_slope(const V& a, const V& x, const V& logarithm) {
  const auto uniform = is_uniform(a, x);
  V slope = logarithm;
  if (any(~uniform)) {
    const auto upper = is_upper(a, x);
    const Sloped<V> denominator = fraction<true>(a, x, upper);
    const V of_prefactor = prefactor_slope(a, logarithm);
    const V of_both = of_prefactor - denominator.slope / denominator.value;
    const V quotient = x / denominator.value;
    const V below = -fma(quotient, of_both, of_prefactor);
    const V above = fma(a, of_both, T(1));
    if constexpr (kOfSample) {
      const auto tiny = is_tiny(a, x);
      slope = full_quotient(select(upper, above * quotient, below * select(tiny, x * kLift, x)), a);
      slope = select(tiny, slope * (1 / kLift), slope);
    } else {
      slope = select(upper, above / denominator.value, below);
    }
  }
  if (any(uniform)) {
    const V series = uniform_slope(a, x);
    slope = select(uniform, kOfSample ? x / a * series : series, slope);
  }
  return slope;
}

}  // namespace omf::op_gammainc
