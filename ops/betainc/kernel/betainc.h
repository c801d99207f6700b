// The regularised incomplete beta function I_x(a, b), its derivatives and the Dirichlet sampler's.
//
// Each element is turned so that one tail is I_x(a, b), and that comes from series.h, expansion.h
// or fraction.h. All three give multiples of prefactor.h's P, and take a bounded time.
// extremes.h first brings the shapes into their range.
#pragma once

#include "kernel/expansion.h"
#include "kernel/extremes.h"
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

// I_x(a, b), for moderate shapes and 0 < x < 1.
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

struct ValueInside {
  template <class V>
  OMF_INLINE V operator()(const Point<V>& at) const {
    return value_inside(at);
  }
};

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

// The derivative of I_x(a, b) in a, over P, for moderate shapes and 0 < x <= 1. `at` is the given
// point, mirrored unless `lower`.
struct RelativeSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const Point<V>& at, const typename V::Mask& lower) const {
    const auto by_series = suits_series(at.a, at.b, at.x);
    const auto by_expansion = suits_expansion(at);
    V result = at.x;
    if (any(~by_expansion)) {
      result = prefactor_slope(mirrored_unless(lower, at), by_series & ~lower);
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
      result = fma(factor.value, result, factor.slope);
      result = select(lower, at.b, -at.b) / total * result;
      result = result - select(lower, at.b, at.a) / total / total * factor.value;
    }
    if (any(by_expansion)) {
      const V slope = slope_by_expansion(at, lower);
      result = select(by_expansion, select(lower, slope, -slope), result);
    }
    return result;
  }
};

// The same, from the point as it is given.
template <class V>
OMF_INLINE V relative_slope(const Point<V>& given) {
  const auto lower = takes_lower_tail(given);
  return shared_call<RelativeSlope, V>(mirrored_unless(lower, given), lower);
}

// Where no limit needs taking.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_inside(const V& a, const V& b, const V& x) {
  return (min(x, T(1) - x) > T(0)) & (min(b, a) > T(0)) & (max(a, b) <= Limits<T>::kMax);
}

// Two shapes that are both 0, or both infinite, leave the distribution undecided.
template <class V, class T = typename V::Scalar>
OMF_INLINE V nan_outside_domain(const V& a, const V& b, const V& x, const V& result) {
  const V least = min(a, b);
  const auto valid =
      (least >= T(0)) & (least <= Limits<T>::kMax) & (a + b > T(0)) & (min(x, T(1) - x) >= T(0));
  return select(valid, result, Limits<T>::kNan);
}

struct Value {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const bool extreme = any_extreme(a, b);
    V result = shared_call<ValueInside, V>(moderate_point(a, b, x, extreme));
    if (extreme) {
      const TwoMasses<V> masses{a, b};
      result = select(masses.applies(), min(masses.value(), T(1)), result * lifting(b, a));
    }
    const auto inside = is_inside(a, b, x);
    if (!any(~inside)) return result;
    // Between the ends, all the mass is at 0 or at 1.
    const V limit = select(min(x, T(1) - x) > T(0), select(a < b, splat(x, T(1)), T(0)), abs(x));
    return select(inside, result, nan_outside_domain(a, b, x, limit));
  }
};

template <bool InA>
struct ShapeSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const bool extreme = any_extreme(a, b);
    const V& own = InA ? a : b;
    const V& other = InA ? b : a;
    Point<V> at = moderate_point(a, b, x, extreme);
    if constexpr (!InA) at = mirrored(at);
    const auto lower = takes_lower_tail(at);
    at = mirrored_unless(lower, at);
    V slope = shared_call<RelativeSlope, V>(at, lower);
    if (extreme) {
      const Point<V> given = mirrored_unless(lower, at);
      slope = select(own > kSteadyShape<T>, -given.b / (at.a + at.b) * steady_slope(given), slope);
    }
    slope = times(shared_call<PrefactorOf<false>, V>(at), slope);
    if (extreme) {
      const V divisor = lowering(own, other) * narrowing(a, b);
      slope = slope * lifting(other, own) * select(divisor > T(1), T(1) / divisor, T(1));
      const TwoMasses<V> masses{own, other};
      slope = select(masses.applies(), masses.slope_in_a(), slope);
    }
    if constexpr (!InA) slope = -slope;
    if (!any(~is_inside(a, b, x))) return slope;
    const auto moves = (max(a, b) <= Limits<T>::kMax) & (min(x, T(1) - x) > T(0));
    return nan_outside_domain(a, b, x, select(moves, slope, T(0)));
  }
};

struct Density {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& x) const {
    const bool extreme = any_extreme(a, b);
    const Prefactor<V> density = PrefactorOf<true>{}(moderate_point(a, b, x, extreme));
    V result = density.scale * density.root;
    if (extreme) {
      const V least = min(a, b);
      const V largest = max(a, b);
      result = result * (lifting(least, largest) * lowering(largest, least) * narrowing(a, b));
      const TwoMasses<V> masses{a, b};
      result = select(masses.applies(), masses.density(x), result * density.root);
    } else {
      result = result * density.root;
    }
    const auto inside = is_inside(a, b, x);
    if (!any(~inside)) return result;
    const V own = select(x == T(0), a, b);
    const V finite = select(own == T(1), abs(select(x == T(0), b, a)), T(0));
    const V at_end = select(own < T(1), Limits<T>::kInfinity, finite);
    const V limit = select(min(x, T(1) - x) == T(0), at_end, T(0));
    return select(inside, result, nan_outside_domain(a, b, x, limit));
  }
};

// torch's _dirichlet_grad: -(dI/da) / (density (1 - x)) for b = total - a. The prefactor cancels.
// Rounding leaves b = 0 where the other concentrations are tiny, and lifting it gives the limit.
struct DirichletGrad {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x, const V& a, const V& total) const {
    const bool extreme = any_extreme(a, total - a);
    Point<V> at = moderate_point(a, total - a, x, extreme);
    const auto lower = takes_lower_tail(at);
    at = mirrored_unless(lower, at);
    V result = shared_call<RelativeSlope, V>(at, lower);
    result = -result / reduced_shape(at) * select(lower, at.x, at.y);
    if (extreme) result = scaled_back(result, mirrored_unless(lower, at), a, total - a, x);
    result = select((x > T(0)) & (total <= Limits<T>::kMax), result, T(0));
    const auto has_shapes = (a > T(0)) & (a <= Limits<T>::kMax) & (total >= a);
    return select(has_shapes & (min(x, T(1) - x) >= T(0)), result, Limits<T>::kNan);
  }

  // From the gradient at the exchanged point.
  template <class V, class T = typename V::Scalar>
  static OMF_INLINE V scaled_back(V result, const Point<V>& at, const V& a, const V& b,
                                  const V& x) {
    const V factor = lowering(b, a);
    // Past the raised x, the gradient is (log(b x) - psi(a)) / b.
    result = select(x * factor > at.x, result + log_of_normal(x * factor / at.x) / at.b, result);
    const V divisor = lifting(a, b);
    result = select(divisor < T(1), result / divisor, result);
    result = select(factor > T(1), result / factor, result);
    const V steady = steady_slope(point_for_any_shapes(a, b, x)) * x / a;
    result = select(a > kSteadyShape<T>, steady, result);
    const TwoMasses<V> masses{a, b};
    return select(masses.applies(), masses.dirichlet_grad(x), result);
  }
};

}  // namespace omf::op_betainc
