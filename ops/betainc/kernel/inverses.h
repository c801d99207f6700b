// betaincinv and stdtrit with their derivatives: quantile.h's root, and the limits around it.
#pragma once

#include "kernel/quantile.h"
#include "kernel/student.h"

namespace omf::op_betainc {

template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask has_quantile(const V& a, const V& b, const V& p) {
  constexpr T kMost = kSteadyShape<T>;
  const auto moderate = (min(a, b) >= 1 / kMost) & (max(b, a) <= kMost);
  return moderate & (min(p, T(1) - p) > T(0));
}

template <class V>
OMF_INLINE Quantile<V> quantile(const V& a, const V& b, const V& p) {
  return shared_call<QuantileOf, V>(a, b, p, has_quantile(a, b, p));
}

// `limit` serves at the ends of p, and for a shape of 0 or inf. Other extreme shapes give NaN.
template <class V, class T = typename V::Scalar>
OMF_INLINE V with_limits(const V& a, const V& b, const V& p, const V& result, const V& limit) {
  const V other = select(is_inside(a, b, p), Limits<T>::kNan, nan_outside_domain(a, b, p, limit));
  return select(has_quantile(a, b, p), result, other);
}

// `factor` times the smaller of x and y, which alone may underflow.
template <class V, class T = typename V::Scalar>
OMF_INLINE V times_least(const Quantile<V>& q, const V& factor) {
  const V root = exp(q.excess * T(-0.5f));
  return least_coordinate(q.odds) * factor * root * root;
}

struct Inverse {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& p) const {
    const Quantile<V> q = quantile(a, b, p);
    const V least = least_coordinate(q.odds) * exp(-q.excess);
    const V limit = select(min(p, T(1) - p) > T(0), select(a < b, splat(p, T(0)), T(1)), abs(p));
    return with_limits(a, b, p, select(q.odds < T(1), least, T(1) - least), limit);
  }
};

// -(dI/da) / density, in which the prefactor cancels.
template <bool InA>
struct InverseShapeSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& p) const {
    const Quantile<V> q = quantile(a, b, p);
    const auto lower = q.odds < T(1);
    Point<V> at = point_from_end(a, b, lower, least_coordinate(q.odds));
    if constexpr (!InA) at = mirrored(at);
    const V in_s =
        select(at.x < at.y, q.excess / at.a, T(0)) - relative_slope(at) / reduced_shape(at);
    const V slope = times_least(q, in_s * max(at.x, at.y));
    return with_limits(a, b, p, InA ? slope : -slope, splat(p, T(0)));
  }
};

// 1 / density, which is x y / (dI/ds).
struct InverseSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b, const V& p) const {
    const Quantile<V> q = quantile(a, b, p);
    const auto lower = q.odds < T(1);
    const Point<V> at =
        point_at(select(lower, a, b), select(lower, b, a), least_coordinate(q.odds));
    constexpr T kScale = 1 / Limits<T>::kEpsilon;  // a tile's quotient takes a subnormal for zero
    V result = at.x * at.y / q.weight * kScale / (min(p, T(1) - p) * kScale);
    // Beside an end, x / p would keep all the error of x, though the density may be nearly level.
    if (const auto direct = suits_series(at.a, at.b, at.x) | (q.excess > T(0)); any(direct)) {
      const V log_x = log_of_normal(at.x) - q.excess;
      const V log_y = small_log1p_minus_x(-at.x) - at.x;
      const V log_beta = -(q.log_binomial + log_of_normal(reduced_shape(at)));
      result =
          select(direct, exp(fma(T(1) - at.a, log_x, fma(T(1) - at.b, log_y, log_beta))), result);
    }
    const V own = select(p == T(0), a, b);
    const V finite = select(own == T(1), T(1) / abs(select(p == T(0), b, a)), T(0));
    const V at_end = select(own > T(1), Limits<T>::kInfinity, finite);
    return with_limits(a, b, p, result, select(min(p, T(1) - p) == T(0), at_end, T(0)));
  }
};

struct StudentQuantile {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& freedom, const V& p) const {
    const V a = shape_of_freedom(freedom);
    const V tails = min(p, T(1) - p) * T(2);
    const auto inside = (min(tails, T(1) - tails) > T(0)) & (freedom > T(0));
    const Quantile<V> q = shared_call<QuantileOf, V>(a, splat(p, T(0.5f)), tails, inside);
    const V root = exp(select(q.odds < T(1), q.excess, -q.excess) * T(0.25f));
    V size = sqrt(a * T(2) / q.odds) * root * root;
    size = select(inside, size, select(tails == T(0), Limits<T>::kInfinity, splat(p, T(0))));
    const auto valid = (freedom > T(0)) & (tails >= T(0));
    return select(valid, copysign(size, p - T(0.5f)), Limits<T>::kNan);
  }
};

struct StudentQuantileSlope {
  template <class V>
  OMF_INLINE V operator()(const V& freedom, const V& p) const {
    const V t = shared_call<StudentQuantile, V>(freedom, p);
    return nan_without_freedom(freedom, t, student_density<true>(freedom, t));
  }
};

struct StudentQuantileFreedomSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& freedom, const V& p) const {
    const V t = shared_call<StudentQuantile, V>(freedom, p);
    const Student<V> s = shared_call<StudentAt, V>(freedom, t);
    const V slope = beyond_normal(shared_call<FreedomSlope, V>(s) / (s.at.a * T(-2)) * t, freedom);
    return nan_without_freedom(freedom, t, select(min(p, T(1) - p) > T(0), slope, T(0)));
  }
};

}  // namespace omf::op_betainc
