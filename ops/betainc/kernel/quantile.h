// The x at which I_x(a, b) = p, for moderate shapes and 0 < p < 1.
//
// The unknown is s = log(x / y). The logarithm of either tail is concave in s, and far out linear.
// A tail is compared with its probability as a multiple of its share of the mass, b / (a + b) for
// the lower. Tiny shapes leave I near that share for every x, and so no digit of p is lost.
#pragma once

#include "kernel/betainc.h"

namespace omf::op_betainc {

// log(p (a + b) / b), from surplus = p (a + b) - b.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_over_share(const V& a, const V& b, const V& p, const V& surplus) {
  const V e = surplus / b;
  return select(suits_small_log1p(e), small_log1p_minus_x(e) + e, log_of_product(p, (a + b) / b));
}

// C = lgamma(a + b + 1) - lgamma(a + 1) - lgamma(b + 1), relatively accurate for a tiny shape.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_binomial(const V& a, const V& b) {
  const V least = min(a, b);
  const V one = splat(a, T(1));
  const V by_stirling = fma(least + T(0.5f), log_of_normal(least), kHalfLogTwoPi<T> - least) +
                        stirling_remainder(least);
  return series_exponent(Point<V>{least, max(a, b), one, one, one},
                         select(least < T(2), lgamma1p(least), by_stirling));
}

// s after Paulson: the cube roots of the two gamma variables behind x are nearly normal.
template <class V, class T = typename V::Scalar>
OMF_INLINE V guess_from_normal(const V& a, const V& b, const V& p) {
  constexpr T kLeastShape = 0.3f;
  const auto lower = p < T(0.5f);
  const V depth = max(-log(p * T(4) * (T(1) - p)), T(0));
  const V z_squared = max(depth * T(2) - log_of_normal(fma(depth, T(0.5f), T(1))), T(0));
  const V own = T(1.0 / 9) / max(select(lower, a, b), kLeastShape);  // the roots' variances
  const V other = T(1.0 / 9) / max(select(lower, b, a), kLeastShape);
  const V own_mean = T(1) - own;
  const V other_mean = T(1) - other;
  const V room = max(own_mean * own_mean - z_squared * own, T(0x1p-20f));
  const V spread = sqrt(fma(room, other, other_mean * other_mean * own) * z_squared);
  const V root = room / fma(own_mean, other_mean, spread);
  const V logarithm = log_of_normal(root * root * root * (other / own));
  return select(lower, logarithm, -logarithm);
}

// The point whose smaller coordinate is `least`: x where `lower`, and elsewhere y.
template <class V>
OMF_INLINE Point<V> point_from_end(const V& a, const V& b, const typename V::Mask& lower,
                                   const V& least) {
  return mirrored_unless(lower, point_at(select(lower, a, b), select(lower, b, a), least));
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V least_coordinate(const V& odds) {
  return min(odds, T(1)) / (odds + T(1));
}

// There I is so level that the fraction's rounding would move the root. The series serves instead,
// from the nearer end.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_level(const Point<V>& at) {
  return max(at.a, at.b) < T(0.25f);
}

// The logarithm of the lower tail over its share, and its slope in s.
template <class V, class T = typename V::Scalar>
OMF_INLINE Sloped<V> log_tail(const Point<V>& at, const typename V::Mask& wanted) {
  const auto by_series = suits_series(at.a, at.b, at.x) | is_level(at);
  Sloped<V> result{at.x, at.x};
  if (const auto by_prefactor = wanted & ~by_series; any(by_prefactor)) {
    const auto by_expansion = suits_expansion(at);
    V divisor = at.x;
    if (const auto rest = by_prefactor & ~by_expansion; any(rest)) {
      divisor = fraction<false>(at, at.a, rest).value;
    }
    if (any(by_prefactor & by_expansion)) {
      divisor = select(by_expansion, at.b / (at.a + at.b) / value_by_expansion(at), divisor);
    }
    const Prefactor<V> prefactor = shared_call<PrefactorOf<false>, V>(at);
    result = {prefactor.exponent + log_of_normal(prefactor.scale / divisor), at.a * divisor};
  }
  if (any(wanted & by_series)) {
    V sum = series<false>(at, at.a).value;
    if (const auto level = is_level(at); any(wanted & level)) {
      sum = select(level, series<false, true>(at, at.a).value, sum);
    }
    const V logarithm = series_exponent(at, lgamma1p(at.a)) + (small_log1p_minus_x(sum) + sum);
    const V power = exp((small_log1p_minus_x(-at.x) - at.x) * at.b);
    result.value = select(by_series, logarithm, result.value);
    result.slope = select(by_series, at.a * power / (sum + T(1)), result.slope);
  }
  return result;
}

template <class V>
struct Quantile {
  V odds;          // x / y, but no further out than kLeastX
  V excess;        // of the smaller of x and y
  V weight;        // dI/ds, over the smaller of p and 1 - p
  V log_binomial;  // C
};

// Each lane stops as it converges, and is NaN if it does not. Ordinary input takes two steps.
struct QuantileOf {
  static constexpr int kMaxSteps = 12;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE Quantile<V> operator()(const V& a, const V& b, const V& p,
                                    const typename V::Mask& wanted) const {
    constexpr T kLogTwo = 0.69314718055994531;
    constexpr T kLogEpsilon = -Limits<T>::kMantissaBits * kLogTwo;
    const V shortfall = distance_from_mean(b, a, p);
    const V lower_target = log_over_share(a, b, p, -shortfall);
    const V upper_target = log_over_share(b, a, T(1) - p, shortfall);
    const V binomial = log_binomial(a, b);

    // The tails' asymptotes bracket s. Each is off by at most exp(gap).
    const V low = (lower_target - binomial) / a;
    const V high = (binomial - upper_target) / b;
    const V low_gap = low + log_of_normal((a + b) / (a + T(1)) + T(1));
    const V high_gap = log_of_normal((a + b) / (b + T(1)) + T(1)) - high;
    const V gap = min(low_gap, high_gap);
    const V guess = select(gap < T(-1.5f), select(low_gap < high_gap, low, high),
                           min(max(guess_from_normal(a, b, p), low), high));
    const V reach = min(abs(guess), log_of_normal(splat(a, 1 / kLeastX<T>)));
    V odds = exp(copysign(reach, guess));
    V weight = select(guess < T(0), a * max(p / (T(1) - p), T(1)), b * max((T(1) - p) / p, T(1)));

    const V least_odds = exp(low) * T(0.5f);
    const V most_odds = exp(high) * T(2);
    auto open = wanted & (gap > kLogEpsilon - 1);
    for (int steps = 0; steps < kMaxSteps && any(open); ++steps) {
      Point<V> at = point_from_end(a, b, odds < T(1), least_coordinate(odds));
      const auto lower = (is_level(at) & (at.x < at.y)) | (~is_level(at) & takes_lower_tail(at));
      at = mirrored_unless(lower, at);
      const Sloped<V> tail = log_tail(at, open);
      const V residual = tail.value - select(lower, lower_target, upper_target);
      const V newton = -residual / tail.slope;
      const V bend = at.lambda - tail.slope;  // the second derivative over the first
      const V variance = (at.a + at.b) * at.x * at.y;
      const V size = (abs(bend) + T(1)) * abs(newton);

      // This step is exact for a constant bend. Near the root, its slope makes it of fourth order.
      const V turn = max(bend * newton, T(-0.9f));
      V step = newton * select(abs(turn) > Limits<T>::kEpsilon, log1p(turn) / turn, T(1));
      const V third = fma(tail.slope, bend, variance) * step * step * T(1.0 / 6);
      step = select(size < T(0.7f), fma(third, step, step), step);
      const V moved = odds * exp(select(lower, step, -step));
      odds = select(open, min(max(moved, least_odds), most_odds), odds);

      const V curve = fma((at.y - at.x) * step, T(1.0 / 6), T(0.5f)) * variance;
      const V own = select(lower, p, T(1) - p);
      const V smaller = select(own > T(0.5f), own / min(p, T(1) - p), T(1));
      const V growth = exp(fma(at.lambda - curve * step, step, residual));
      weight = select(open, tail.slope * growth * smaller, weight);
      open = open & ~(size < T(kIsFloat<V> ? 0x1p-5f : 0x1p-12f));
    }
    return {select(open, Limits<T>::kNan, odds), abs(guess) - reach, weight, binomial};
  }
};

}  // namespace omf::op_betainc
