// The Hurwitz zeta function and its derivatives, with torch's conventions outside s > 1 and q > 0.
#pragma once

#include "kernel/series.h"
#include "omf/functions.h"
#include "omf/math/shared.h"

namespace omf::op_zeta {

// The derivative of order kInS in s, or kInQ in q.
template <int kInS, int kInQ>
struct Zeta {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& s, const V& q) const {
    if constexpr (kIsFloat<V> && !V::kOnTile) {
      // In float, q^-s would magnify the rounding of s log q.
      return V::narrowed(evaluate<false>(s.widened(), q.widened()));
    } else {
      return evaluate<!kIsFloat<V>>(s, q);
    }
  }

 private:
  template <bool kAllDigits, class V, class T = typename V::Scalar>
  OMF_INLINE static V evaluate(const V& given_s, const V& q) {
    using Sum = Series<kInS, kInQ, kAllDigits>;
    constexpr T kInfinity = Limits<T>::kInfinity, kNan = Limits<T>::kNan;
    const V s = min(given_s, Limits<T>::kMax);  // keeps inf * 0 out at q = 1

    const V start = select(q <= T(0), T(1) - q, q);
    const V log_start = log(start);
    // Above 1 the terms fall so slowly that the sum may be q times the first.
    const V rate = kInQ ? select(start < T(1), s + T(1), s) : select(start < T(1), s, s - T(1));
    const Scaling<V> scaling = scaling_for(-rate * log_start);
    V result = shared_call<Sum, V>(s, start, log_start, scaling.shift) * scaling.undo;

    // The slope in q is -s zeta(s + 1, q), which goes on down to s = 0.
    const auto in_domain = kInQ ? s > T(0) : s > T(1);
    if (any(~(in_domain & (q > T(0)) & (max(q, given_s) < kInfinity)))) {
      if constexpr (kInS == 0) {
        const auto reflects = (q < T(0)) & (s == round(s)) & in_domain;
        if (any(reflects)) result = select(reflects, reflected<Sum>(s, q, result), result);
        result = select((q < T(0)) & ~reflects, kNan, result);
        result = select((q <= T(0)) & (q == round(q)), kInfinity, result);
      } else {
        // Only whole s have a value at q < 0, so there is no slope.
        result =
            select(q < T(0), kNan, select(q == T(0), kInS == 1 ? -kInfinity : kInfinity, result));
      }
      result = select(q == kInfinity, T(0), result);
      if constexpr (kInQ) result = select((given_s == kInfinity) & (q == T(1)), kInfinity, result);
      result = select(in_domain, result, kNan);
      if constexpr (!kInQ) {
        result = select((s == T(1)) & (kInS ? q >= T(0) : q == q), kInfinity, result);
      }
    }
    return (kInS + kInQ) % 2 ? -result : result;
  }

  // For q < 0 and whole n, with the poles on either side of q at the distances `below` and `above`:
  //   zeta(n, q) = zeta(n, below) + (-1)^n (zeta(n, above) - zeta(n, 1 - q)),
  // and `far` is the last of these. For odd n the first two cancel halfway, so they are added
  // first.
  template <class Sum, class V, class T = typename V::Scalar>
  OMF_INLINE static V reflected(const V& s, const V& q, const V& far) {
    const V n = s + T(kInQ), pole = floor(q);
    const V below = q - pole, above = (pole + T(1)) - q;
    const V log_below = log(below), log_above = log(above);
    const Scaling<V> scaling = scaling_for(-n * min(log_below, log_above));
    const V right = shared_call<Sum, V>(s, below, log_below, scaling.shift);
    const V left = shared_call<Sum, V>(s, above, log_above, scaling.shift);
    // In a high power only the two nearest terms count. Both may overflow where their difference
    // does not, so that is taken as a share of the larger.
    const V gap = ((pole + T(0.5)) - q) * T(2);  // above - below, without their rounding
    const V share = -expm1(-n * log1p(abs(gap) / min(below, above)));
    const V steep = select(gap == T(0), T(0), copysign(max(left, right) * share, gap));
    const V difference = select(n > T(40), steep, right - left);
    const auto s_is_even = round(s * T(0.5)) * T(2) == s;
    const V even = (right + left) * scaling.undo - far;
    return select(kInQ ? ~s_is_even : s_is_even, even, fma(difference, scaling.undo, far));
  }
};

}  // namespace omf::op_zeta
