// log P for P = Phi(upper) - Phi(lower), and its derivatives in each end.
//
// P is the same for the mirrored interval, so take the one from a to b with b >= |a|. With the
// tail Q(x) = Phi(-x) = gaussian(x) R(x) for x >= 0, and the density's drop e = phi(b) / phi(a):
//   a >= 0:  P = gaussian(a) (R(a) - e R(b)), whose logarithm never underflows;
//   a < 0:   P = 1 - gaussian(a) (R(-a) + e R(b)).
// Each loses about a bit unless the interval is narrow. There P is the density's Taylor series
// about the middle, integrated.
#pragma once

#include "omf/math/normal.h"

namespace omf::op_logndtr {

template <class V>
struct Interval {
  using T = typename V::Scalar;

  // Below -40 an end is as good as open, and a stays finite so that a + b is defined.
  OMF_INLINE Interval(const V& lower, const V& upper)
      : a(max(max(lower, -upper), -40.0f)), b(max(upper, -lower)) {}
  OMF_INLINE ~Interval() {}

  OMF_INLINE V width() const { return b - a; }
  OMF_INLINE V middle() const { return (b + a) * 0.5f; }
  OMF_INLINE V log_drop() const { return width() * middle(); }  // -log e
  OMF_INLINE typename V::Mask is_narrow() const { return max(width(), log_drop()) < 1.0f; }

  // R(|x|). It is frozen where it no longer matters, before it can be subnormal.
  OMF_INLINE static V scaled_tail(const V& x) {
    constexpr T kRootHalf = 0.7071067811865476;
    return erfcx_nonnegative(min(abs(x), 0x1p40f) * kRootHalf) * 0.5f;
  }

  // P / (width phi(middle)), for a narrow interval: the sum of t_k / (2k + 1)!, where
  // t_k = He_2k(middle) (width / 2)^2k follows from the Hermite polynomials' recurrence.
  OMF_INLINE V narrow_series() const {
    const V h2 = width() * width() * 0.25f;
    const V c2 = log_drop() * log_drop() * 0.25f;
    const V h4 = h2 * h2;
    V previous = splat(a, 1.0f);
    V term = c2 - h2;
    T weight = T(1) / 6;
    V sum = term * weight;
    for (int n = 2; n < (kIsFloat<V> ? 10 : 20); n += 2) {
      const V next = fma(h4 * previous, T(n * (1 - n)), fma(h2, T(-2 * n - 1), c2) * term);
      previous = term;
      term = next;
      weight = weight / T((n + 2) * (n + 3));
      sum = sum + term * weight;
    }
    return sum + 1.0f;
  }

  V a, b;
};

// `value` for an empty interval, and NaN for one that is reversed or has a NaN end.
template <class V, class T>
OMF_INLINE V if_empty(const V& lower, const V& upper, T value) {
  return select(lower == upper, splat(lower, value), Limits<T>::kNan);
}

struct IntervalValue {
  static constexpr int kInterleave = 2;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& lower, const V& upper) const {
    const Interval<V> span(lower, upper);
    V result = wide(span);
    const auto narrow = span.is_narrow();
    if (any(narrow)) {
      const V rest = log_of_normal(span.narrow_series() * kNormalPeak<V>);
      const V middle = span.middle();
      result = select(narrow, fma(middle * -0.5f, middle, log(span.width()) + rest), result);
    }
    return select(lower < upper, result, if_empty(lower, upper, -Limits<T>::kInfinity));
  }

  template <class V>
  OMF_INLINE static V wide(const Interval<V>& span) {
    const V near = span.scaled_tail(span.a);
    const V far = span.scaled_tail(span.b) * exp(-span.log_drop());
    const V minus_outside = -gaussian(span.a) * (near + far);
    const V rounded = minus_outside + 1.0f;
    const auto straddles = span.a < 0.0f;
    // As in logndtr.h, what 1 - outside lost to rounding is added back.
    return log_of_normal(select(straddles, rounded, near - far)) +
           select(straddles, minus_outside - (rounded - 1.0f), span.a * -0.5f * span.a);
  }
};

template <class V>
struct Factors {
  V first, second;
};

// With A = phi(a) / P and B = phi(b) / P = e A, the derivatives of log P are
//   in a:  -A, then -A (A - a);      in b:  B, then -B (B + b).
// `side` is -1 for the lower end and 1 for the upper, so that both run the same code.
template <int kOrder>
struct EndDerivative {
  static constexpr int kInterleave = 2;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& lower, const V& upper, int side) const {
    const Interval<V> span(lower, upper);
    const auto is_a = side < 0 ? lower >= -upper : lower <= -upper;
    const Factors<V> drop = factors_of_drop(span);
    const V near = span.scaled_tail(span.a);
    const V far = span.scaled_tail(span.b) * (drop.first * drop.second);
    const V at_a = density_over_mass(span, near, far);
    const V at_b = at_a * drop.first * drop.second;
    V size = select(is_a, at_a, at_b);
    if constexpr (kOrder == 2) {
      // A - a cancels in a tail, where it is (h(a) - a) + A Q(b) / Q(a) for the hazard function h.
      const V in_tail = fma(at_a, far / near, hazard_excess_anywhere(span.a));
      const V past_a = select(span.a < 0.0f, at_a - span.a, in_tail);
      size = size * select(is_a, past_a, at_b + min(span.b, Limits<T>::kMax));
    }
    return select(lower < upper, size, if_empty(lower, upper, Limits<T>::kInfinity)) *
           T(kOrder == 1 ? side : -1);
  }

  template <class V>
  OMF_INLINE static V density_over_mass(const Interval<V>& span, const V& near, const V& far) {
    const auto straddles = span.a < 0.0f;
    const V bell = gaussian(min(span.a, 0.0f));
    const V mass = select(straddles, 1.0f - bell * (near + far), near - far);
    const V result = max(bell * kNormalPeak<V> / mass, span.a);  // it is a where R is frozen
    const auto narrow = span.is_narrow();
    if (!any(narrow)) return result;
    const V width = span.width();
    const V rise = exp(fma(width * -0.125f, width, span.log_drop() * 0.5f));  // from the middle
    // Both are enlarged, because a tile divides by a subnormal as by zero.
    return select(narrow, (rise * 64.0f) / (width * 64.0f * span.narrow_series()), result);
  }

  // e as the product of two factors, since A e can be normal where e is not. b^2 - a^2 is carried
  // to twice the precision, because exp magnifies its error.
  template <class V>
  OMF_INLINE static Factors<V> factors_of_drop(const Interval<V>& span) {
    const V width = span.width();
    const V total = span.b + span.a;
    const Sum<V> product = two_product(width, total);
    const V lost = fma(width, span.b - total + span.a, (span.b - width - span.a) * total);
    const V lo = product.lo + lost;
    const V root = exp(product.hi * -0.25f);
    return {root, root * fma(select(abs(lo) < 1.0f, lo, 0.0f), -0.5f, 1.0f)};  // NaN if b is inf
  }
};

template <int kOrder, int kSide>
struct InEnd {
  template <class Run>
  static void choose(Run& run) {
    run(EndDerivative<kOrder>{}, kSide);
  }
};

}  // namespace omf::op_logndtr
