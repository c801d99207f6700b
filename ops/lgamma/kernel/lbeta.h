// log B(a, b) = lgamma(a) + lgamma(b) - lgamma(a + b) for a, b >= 0, without that sum's
// cancellation. s is the smaller argument and l the larger.
#pragma once

#include "omf/math/gamma.h"

namespace omf::op_lgamma {

// lgamma(x) + log(min(x, 1)) for 0 <= x <= 3, which is finite at 0.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lgamma_less_its_pole(const V& x) {
  return lgamma1p(select(x < T(1), x, x - T(1)));
}

// For s + l <= 3 the three terms are small enough to add. `of_s` is lgamma(s). All three vanish at
// (1, 1), so what rounding takes from the sum is put back, times lgamma's slope at 2.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lbeta_of_small(const V& s, const V& l, const V& of_s) {
  constexpr T kSlopeAtTwo = T(0.42278433509846713939);
  const V of_both = of_s + (lgamma_less_its_pole(l) - log(min(l, T(1))));
  const V sum = s + l;
  const V of_sum = lgamma_less_its_pole(sum) - log(min(sum, T(1)));
  return of_both - fma(s - (sum - l), kSlopeAtTwo, of_sum);
}

// Stirling's formula for l >= 1 and s + l, with their large terms cancelled on paper:
//   lbeta = [lgamma(s) + s - s log m] - s log(l / m) - (s + l - 1/2) log(1 + s / l)
//           + S(l) - S(s + l)
// With m = max(s, 1) the bracket is small, and for s >= 1 it is Stirling's too.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lbeta_by_stirling(const V& s, const V& l, const V& log_s, const V& of_s) {
  const V m = max(s, T(1));
  V rest = fma(log_s, T(-0.5f), stirling_remainder(m) + kHalfLogTwoPi<T>);
  rest = select(s < T(1), of_s + s, rest);
  rest = rest + (stirling_remainder(l) - stirling_remainder(s + l));
  // Past this l log(1 + s / l) is s, and s / l could underflow.
  const V bounded = min(l, m * T(0x1p60f));
  const V logarithm = log1p(s / bounded);
  return rest - fma(bounded - T(0.5f), logarithm, s * (log_of_normal(l / m) + logarithm));
}

// NaN outside the domain, and where either argument is.
template <class V, class T = typename V::Scalar>
OMF_INLINE V within_domain(const V& a, const V& b, const V& result) {
  return select((a >= T(0)) & (b >= T(0)), result, Limits<T>::kNan);
}

struct Lbeta {
  static constexpr int kInterleave = 2;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b) const {
    const V s = min(a, b);
    const V l = max(a, b);
    const V log_s = log(s);
    const V of_s = lgamma_less_its_pole(s) - min(log_s, T(0));
    V y = lbeta_by_stirling(s, l, log_s, of_s);
    const auto small = s + l <= T(3);
    if (any(small)) y = select(small, lbeta_of_small(s, l, of_s) + T(0), y);  // +0 at (1, 1)
    y = select(l < Limits<T>::kInfinity, y, -Limits<T>::kInfinity);
    return within_domain(a, b, select(s > T(0), y, Limits<T>::kInfinity));
  }
};

}  // namespace omf::op_lgamma
