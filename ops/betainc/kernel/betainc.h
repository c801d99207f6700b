// The regularised incomplete beta function I_x(a, b), its derivatives and the Dirichlet sampler's.
//
// Each element is turned so that one tail is I_x(a, b), and that comes from series.h, expansion.h
// or fraction.h. All three give multiples of prefactor.h's P, and take a bounded time.
#pragma once

#include "kernel/expansion.h"
#include "kernel/fraction.h"
#include "kernel/prefactor.h"
#include "kernel/series.h"
#include "omf/math/shared.h"

namespace omf::op_betainc {

// Where the tail to compute is the lower one.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask takes_lower_tail(const Point<V>& at) {
  return suits_series(at.a, at.b, at.x) | ((at.lambda >= T(0)) & ~suits_series(at.b, at.a, at.y));
}

// I_x(a, b), for finite shapes and 0 < x < 1.
template <class V, class T = typename V::Scalar>
OMF_INLINE V value_inside(const Point<V>& given) {
  const auto lower = takes_lower_tail(given);
  const Point<V> at = mirrored_unless(lower, given);
  const auto by_series = suits_series(at.a, at.b, at.x);
  V result = at.x;
  if (any(~by_series)) {
    const auto by_expansion = suits_expansion(at);
    if (const auto rest = ~(by_series | by_expansion); any(rest)) {
      result = at.b / (at.a + at.b) / fraction<false>(at, at.a, rest).value;
    }
    if (any(by_expansion)) result = select(by_expansion, value_by_expansion(at), result);
    result = times(shared_call<PrefactorOf<false>, V>(at), result);
    result = select(lower, result, T(1) - result);
  }
  if (any(by_series)) result = select(by_series, value_by_series(at, lower), result);
  return min(result, T(1));
}

// The derivative of log P in a, which is log x + psi(a + b + 1) - psi(a + 1). Where `bare`, log x
// is left out. It keeps its digits at the mean, and for a tiny b.
template <class V, class T = typename V::Scalar>
OMF_INLINE V prefactor_slope(const Point<V>& at, const typename V::Mask& bare) {
  const V inverse = T(1) / (at.a + T(1));
  const V total = at.a + at.b + T(1);
  const V inverse_total = T(1) / total;
  const V step = at.b * inverse;
  const V e = select(bare, step, -(at.lambda + at.y) * inverse);
  V logarithm = log_of_product(select(bare, T(1), at.x), total * inverse);
  logarithm = select(abs(e - T(0.25f)) <= T(0.75f), small_log1p_minus_x(e) + e, logarithm);
  const V secant = stirling_slope_secant(inverse, inverse_total) + T(0.5f);
  return fma(secant, step * inverse_total, logarithm);
}

// The derivative of I_x(a, b) in a, over P, for finite shapes and 0 < x <= 1.
struct RelativeSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const Point<V>& given) const {
    const auto lower = takes_lower_tail(given);
    const Point<V> at = mirrored_unless(lower, given);
    const auto by_series = suits_series(at.a, at.b, at.x);
    const auto by_expansion = suits_expansion(at);
    V result = at.x;
    if (any(~by_expansion)) {
      // The tail is P b / (a + b) times this. The given a is the tail's b, unless `lower`.
      Sloped<V> factor{at.x, at.x};
      const V in_a = select(lower, splat(at.a, T(1)), T(0));
      if (const auto rest = ~(by_series | by_expansion); any(rest)) {
        factor = fraction<true>(at, in_a, rest);
        factor.value = T(1) / factor.value;
        factor.slope = -(factor.slope * factor.value) * factor.value;
      }
      if (any(by_series)) {
        // The series has no y^b, so its derivative in b is better taken without that.
        const Sloped<V> sum = series<true>(at, in_a);
        const V power = exp((at.x - small_log1p_minus_x(-at.x)) * at.b);
        factor.value = select(by_series, fma(sum.value, power, power), factor.value);
        factor.slope = select(by_series, sum.slope * power, factor.slope);
      }
      const V total = at.a + at.b;
      result = fma(factor.value, prefactor_slope(given, by_series & ~lower), factor.slope);
      result = select(lower, at.b, -at.b) / total * result - given.b / total / total * factor.value;
    }
    if (any(by_expansion)) {
      const V slope = slope_by_expansion(at, lower);
      result = select(by_expansion, select(lower, slope, -slope), result);
    }
    return result;
  }
};

// Where no limit needs taking.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_inside(const V& a, const V& b, const V& x) {
  return (min(x, T(1) - x) > T(0)) & (min(b, a) > T(0)) & (max(a, b) <= Limits<T>::kMax);
}

// Two shapes that are both 0, or both infinite, leave the distribution undecided.
template <class V, class T = typename V::Scalar>
OMF_INLINE V nan_outside_domain(const V& a, const V& b, const V& x, const V& result) {
  const V least = min(a, b);
  auto valid = (least >= T(0)) & (least <= Limits<T>::kMax);  // in two steps: a tile has few masks
  valid = valid & (a + b > T(0)) & (min(x, T(1) - x) >= T(0));
  return select(valid, result, Limits<T>::kNan);
}

// The most that a + b may be. The 950's Div flushes the reciprocal of a larger sum.
template <class V, class T = typename V::Scalar>
constexpr T kLargestSum = V::kOnTile ? T(0x1p125f) : Limits<T>::kMax;

// Brings a + b down to kLargestSum. Beyond it, I depends only on the ratio of two huge shapes, or
// on b x if only b is huge.
template <class V, class T = typename V::Scalar>
OMF_INLINE Point<V> point_of_same_value(V a, V b, V x) {
  if constexpr (V::kOnTile) {
    const auto beyond = a + b > kLargestSum<V>;
    if (any(beyond)) {
      x = select(beyond & (a <= 0x1p60f) & (x < 0x1p-5f), x * 16.0f, x);
      a = select(beyond & (a > 0x1p60f), a * 0x1p-4f, a);
      b = select(beyond & (b > 0x1p60f), b * 0x1p-4f, b);
    }
    return point_at(a, b, x);
  } else {
    return point_for_any_shapes(a, b, x);
  }
}

struct Value {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const V result = value_inside(point_of_same_value(a, b, x));
    const auto inside = is_inside(a, b, x);
    if (!any(~inside)) return result;
    // Between the ends, all the mass is at 0 or at 1.
    const V whole = select(min(x, T(1) - x) > T(0), select(a < b, splat(x, T(1)), T(0)), abs(x));
    return select(inside, result, nan_outside_domain(a, b, x, whole));
  }
};

template <bool InA>
struct ShapeSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const Point<V> at = InA ? point_at(a, b, x) : mirrored(point_at(a, b, x));
    const V slope = shared_call<RelativeSlope, V>(at);
    const V result = times(shared_call<PrefactorOf<false>, V>(at), InA ? slope : -slope);
    const auto moves = (a + b <= kLargestSum<V>)&(min(x, T(1) - x) > T(0));
    if (!any(~(moves & (min(a, b) > T(0))))) return result;
    return nan_outside_domain(a, b, x, select(moves, result, T(0)));
  }
};

struct Density {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const Prefactor<V> density = PrefactorOf<true>{}(point_for_any_shapes(a, b, x));
    const V result = density.scale * density.root * density.root;
    const auto inside = is_inside(a, b, x);
    if (!any(~inside)) return result;
    const V own = select(x == T(0), a, b);
    const V finite = select(own == T(1), select(x == T(0), b, a), T(0));
    const V at_end = select(own < T(1), Limits<T>::kInfinity, finite);
    const V limit = select(min(x, T(1) - x) == T(0), at_end, T(0));
    return select(inside, result, nan_outside_domain(a, b, x, limit));
  }
};

// torch's _dirichlet_grad: -(dI/da) / (density (1 - x)) for b = total - a. The prefactor cancels.
struct DirichletGrad {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x, const V& a, const V& total) const {
    // Rounding leaves total = a where the other concentrations are tiny. This b gives the limit.
    const V b = max(total - a, min(a, T(1)) * (Limits<T>::kEpsilon * Limits<T>::kEpsilon));
    const Point<V> at = point_at(a, b, x);
    V result = shared_call<RelativeSlope, V>(at);
    result = -result / reduced_shape(at) * x;
    result = select((x > T(0)) & (total <= kLargestSum<V>), result, T(0));
    const auto has_shapes = (a > T(0)) & (a <= Limits<T>::kMax) & (total >= a);
    return select(has_shapes & (min(x, T(1) - x) >= T(0)), result, Limits<T>::kNan);
  }
};

// A loop runs for its slowest lane, and more than two registers at a time would spill.
template <class Formula>
struct Kernel {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& first, const V& second, const V& third) const {
    return shared_call<Formula, V>(first, second, third);
  }
};

}  // namespace omf::op_betainc
