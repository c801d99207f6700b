// Orders above 6, chosen at run time: a few terms of the Hurwitz sum, then Euler-Maclaurin.
// Throughout, s = n + 1. The constants come from high_order_setup.h.
#pragma once

#include "omf/math/polygamma.h"

namespace omf::op_polygamma {

// The highest set bit of `exponent` > 0.
OMF_INLINE int leading_bit(int exponent) {
  int bit = 1;
  while (2 * bit <= exponent) bit *= 2;
  return bit;
}

template <class V>
OMF_INLINE V power(const V& x, int exponent) {
  V result = x;
  for (int bit = leading_bit(exponent) / 2; bit > 0; bit /= 2) {
    result = result * result;
    if (exponent & bit) result = result * x;
  }
  return result;
}

// 1 - (1 - d)^exponent for 0 <= d <= 1, without the cancellation at small d.
template <class V>
OMF_INLINE V power_deficit(const V& d, int exponent) {
  using T = typename V::Scalar;
  V result = d;
  for (int bit = leading_bit(exponent) / 2; bit > 0; bit /= 2) {
    result = result * (T(2) - result);
    if (exponent & bit) result = fma(T(1) - result, d, result);
  }
  return result;
}

// Computes in T, with series long enough for a result of type Result. Plain data, so that a host
// can pass it to a device.
template <class T, class Result = T>
struct HighOrder {
  // The series diverges below y of about s / 6, but there the tail is smaller than the first term
  // by (x / y)^s. So one length suits every order: truncation is below 2^-26 and 2^-55.
  static constexpr int kDirectTerms = sizeof(Result) == 4 ? 3 : 7;
  static constexpr int kTailTerms = sizeof(Result) == 4 ? 5 : 11;
  static constexpr int kFarPoleTerms = sizeof(Result) == 4 ? 4 : 13;

  int order;
  T scale;                     // a power of two near n!^(-1/s)
  T numerator;                 // sqrt(n!) scale^floor(s/2)
  T reciprocal_order;          // 1 / n
  T tail[kTailTerms];          // B_2j s (s + 1) ... (s + 2j - 2) / (2j)!, from j = 1
  T far_poles[kFarPoleTerms];  // 2 binomial(n + j, j) zeta(s + j, 3/2), for j of the parity of s

  OMF_INLINE int n() const { return order; }

  template <class V>
  OMF_INLINE V positive(const V& x) const {
    const V bounded = min(x, kHuge<T>);
    const V y = bounded + T(kDirectTerms);
    V sum = term(y, tail_factor(y));
    for (int k = kDirectTerms - 1; k >= 0; --k) {
      const V shifted = bounded + T(k);
      const V root = term_root(shifted);
      sum = fma(order % 2 == 1 ? root : root / shifted, root, sum);
    }
    return order % 2 == 1 ? sum : -sum;
  }

  // The poles at distances a and 1 - a are taken as a pair, and the rest as a Taylor series in
  // b = 1/2 - a. At even orders both are multiples of b, so the zero at b = 0 is exact.
  template <class V>
  OMF_INLINE V pole_sum(const V& a) const {
    const V b = T(0.5f) - a;
    const V deficit = power_deficit((b + b) / (T(1) - a), order + 1);  // 1 - (a / (1 - a))^s
    const V far = polynomial(b * b, far_poles) * power(a, order + 1);
    if (order % 2 == 1) return term(a, far - deficit + T(2));
    return select(b > T(0), term(a, fma(far, b, deficit)), T(0));
  }

  // sqrt(n!) / y^floor(s/2). Neither n! nor y^s need fit in T, but this does when n! / y^s does.
  template <class V>
  OMF_INLINE V term_root(const V& y) const {
    return numerator / power(y * scale, (order + 1) / 2);
  }

  // factor n! / y^s
  template <class V>
  OMF_INLINE V term(const V& y, const V& factor) const {
    const V root = term_root(y);
    return (order % 2 == 1 ? factor : factor / y) * root * root;
  }

  // y^s zeta(s, y) by DLMF 25.11.43. It is at least 1, which also tames the divergent range.
  template <class V>
  OMF_INLINE V tail_factor(const V& y) const {
    const V reciprocal = T(1) / y;
    const V series = fma(polynomial(reciprocal * reciprocal, tail), reciprocal, T(0.5f));
    return max(fma(y, reciprocal_order, series), T(1));
  }
};

}  // namespace omf::op_polygamma
