// Digamma on the whole real line, relatively accurate at its positive root x0 = 1.4616...
// polygamma's contract has the bounds, and docs/accuracy.md the worst errors.
#pragma once

#include "omf/math/polygamma_coefficients.h"
#include "omf/math/quotient.h"

namespace omf {

// psi(x) = log(1 + z) + R z / x, with z = (x - x0) / 2. Both terms have the sign of z, so nothing
// cancels, and the fitted R stays within 0.02 of 11/8 for all x > 0. `past_root` is x less the high
// part of x0.
template <class V>
OMF_INLINE V positive_digamma(const V& x, const V& past_root) {
  using T = typename V::Scalar;
  const V z = fma(past_root, T(0.5f), detail::kRootLow<T> * T(-0.5f));
  const V sum = z + T(1);
  const V t = T(detail::kDigammaScale) / (z + T(detail::kDigammaScale));
  // What the sum lost counts only beside the root, and there t is as good as 1 / sum.
  const V log1p = fma(z - (sum - T(1)), t, log_of_normal(sum));
  const V ratio = full_quotient(z, x);
  // Both parts of R are positive, so that no infinities cancel at the pole.
  const V y = fma(ratio, T(1.3125f), fma(detail::digamma_remainder(t), ratio, log1p));
  return select(x < Limits<T>::kInfinity, y, x);
}

// pi cot(pi x) = (1 - 4 r^2) A(r^2) / r, with r = x - round(x) and a fitted A. NaN at the poles.
template <class V>
OMF_INLINE V pi_cot_pi(const V& x) {
  using T = typename V::Scalar;
  const V r = x - round(x);
  const V twice = r + r;
  const V numerator = detail::pole_factor<0>(r * r) * ((T(1) - twice) * (twice + T(1)));
  return select(abs(r) > T(0), quotient_of_small(numerator, r), Limits<T>::kNan);
}

struct Digamma {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    using T = typename V::Scalar;
    const auto left = x < T(0);
    if (!any(left)) return positive_digamma(x, x - detail::kRootHigh<T>);
    // 1 - x is rounded, so its distance from the root is taken from x itself.
    const V past_root = select(left, (T(1) - detail::kRootHigh<T>)-x, x - detail::kRootHigh<T>);
    const V y = positive_digamma(select(left, T(1) - x, x), past_root);
    return select(left, y - pi_cot_pi(x), y);  // DLMF 5.5.4
  }
};

}  // namespace omf
