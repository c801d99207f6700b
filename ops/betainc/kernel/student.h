// Student's t distribution with n degrees of freedom. Beyond |t| lies I_x(a, 1/2) / 2 on each side,
// for a = n / 2 and x = n / (n + t^2) = exp(-u).
#pragma once

#include "kernel/betainc.h"

namespace omf::op_betainc {

// From here on the distribution is the normal one to rounding, and its slope in n falls as 1 / n^2.
template <class T>
constexpr T kNormalFreedom = 1 / kNegligible<T>;

template <class V, class T = typename V::Scalar>
OMF_INLINE V shape_of_freedom(const V& n) {
  return min(max(n, kNegligible<T>), kNormalFreedom<T>) * T(0.5f);
}

template <class V>
struct Student {
  Point<V> at;
  V n;       // no more than kNormalFreedom
  V root;    // sqrt(n)
  V ratio;   // |t| / root, at the raised x
  V excess;  // see kLeastX
  V u;
};

struct StudentAt {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE Student<V> operator()(const V& freedom, const V& t) const {
    constexpr T kScale = 0x1p24f;  // a tile's root and quotient take a subnormal for zero
    const V n = min(freedom, kNormalFreedom<T>);
    const V root = sqrt(n * (kScale * kScale)) * (1 / kScale);
    const V size = min(abs(t), root * (1 / kRootOfLeastX<T>));
    V excess = splat(t, T(0));
    if (const auto far = abs(t) > size; any(far)) {
      excess = select(far, (log(abs(t)) - log_of_normal(size)) * T(2), excess);
    }
    const V ratio = size * kScale / (root * kScale);
    const V square = ratio * ratio;
    const V x = T(1) / (square + T(1));
    const V y = max(square * x, kLeastX<T> * kNegligible<T>);
    const V a = shape_of_freedom(n);
    const Point<V> at{a, splat(t, T(0.5f)), x, y, fma(a, y, x * T(-0.5f))};
    return {at, n, root, ratio, excess, log1p(square) + excess};
  }
};

// The logarithm of the density over sqrt(n) `density_scale`, less its term -u / 2.
// It is Stirling's formula at a + 1 and a + 3/2.
struct StudentExponent {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const Student<V>& s) const {
    const V next = s.at.a + T(1);
    const V remainder = stirling_remainder(next + T(0.5f)) - stirling_remainder(next);
    return fma(s.u * T(-0.5f), s.n, fma(next, small_log1p_minus_x(T(0.5f) / next), remainder));
  }
};

template <class V, class T = typename V::Scalar>
OMF_INLINE V density_scale(const Student<V>& s) {
  return sqrt(s.n + T(2)) / (s.n + T(1)) * kNormalPeak<V>;
}

// The density, or its reciprocal.
template <bool Reciprocal, class V, class T = typename V::Scalar>
OMF_INLINE V student_density(const V& freedom, const V& t) {
  const Student<V> s = shared_call<StudentAt, V>(freedom, t);
  const V exponent = fma(s.u, T(-0.5f), shared_call<StudentExponent, V>(s));
  const V scale = density_scale(s) * s.root;
  return Reciprocal ? exp(-exponent) / scale : exp(exponent) * scale;
}

// `FreedomSlope` for a large n and x >= 1/2, where the slopes of I in a and in x would cancel.
//
// Let A = a - 1/4, z = A u and h = (sinh(u / 2) / (u / 2))^(-1/2) = sum of c_k u^(2 k). Integrating
// the density in u term by term, the tail is
//   erfc(sqrt(z)) / 2 + K sqrt(z / pi) exp(-z) / 2 * sum of c_k R_2k / A^(2 k),
// where R_0 = 0, R_(j + 1) = (j + 1/2) R_j + z^j and 1 / K = sum of c_k (1/2)_2k / A^(2 k).
// Nearly all of its slope comes from that of z, which is u - y + y / (4 a).
template <class V>
struct LargeFreedomSlope {
  const Student<V>& s;

  template <class T, int N>
  OMF_INLINE V operator()(const T (&c)[N]) const {
    const V inverse = T(1) / (s.at.a - T(0.25f));
    // Each of R_j, z^j and (1/2)_j is kept over A^j. A `weighted` sum has its terms times 2 k.
    V r = splat(inverse, T(0));
    V sum = r;
    V weighted_sum = r;
    V weighted_norm = r;
    V power = splat(inverse, T(1));
    V rising = power;
    V norm = power;
    V h = power;
    T j = 0;
    for (const T coefficient : c) {
      for (int twice = 0; twice < 2; ++twice, j += 1) {
        r = fma(r, j + T(0.5f), power) * inverse;
        rising = rising * inverse * (j + T(0.5f));
        power = power * s.u;
      }
      h = fma(power, coefficient, h);
      sum = fma(r, coefficient, sum);
      norm = fma(rising, coefficient, norm);
      weighted_sum = fma(r, coefficient * j, weighted_sum);
      weighted_norm = fma(rising, coefficient * j, weighted_norm);
    }
    const V y = max(s.at.y, kLeastX<T>);  // whose square is normal
    const V in_z = T(0.25f) / s.at.a - small_log1p_minus_x(-y) / y;
    const V at_fixed_z = h / sqrt(s.at.x) * (weighted_sum - sum * weighted_norm / norm);
    return (in_z + at_fixed_z) * (s.at.a * inverse) * T(0.5f);
  }
};

// The CDF's slope in log n, over t times the density. So it is also -d log|t| / d log n at fixed p.
struct FreedomSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const Student<V>& s) const {
    const auto large = (s.at.a >= T(kIsFloat<V> ? 4 : 8)) & (s.at.x >= T(0.5f));
    V result = s.u;
    if (any(~large)) result = (s.excess - fma(relative_slope(s.at), s.n + T(1), T(1))) * T(0.5f);
    if (any(large)) result = select(large, with_student_terms<V>(LargeFreedomSlope<V>{s}), result);
    return result;
  }
};

// What takes a slope in n from kNormalFreedom to the given one.
template <class V, class T = typename V::Scalar>
OMF_INLINE V beyond_normal(const V& slope, const V& freedom) {
  const V share = kNormalFreedom<T> / max(freedom, kNormalFreedom<T>);
  return slope * share * share;
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V nan_without_freedom(const V& freedom, const V& t, const V& result) {
  return select((freedom > T(0)) & (t == t), result, Limits<T>::kNan);
}

struct StudentCdf {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& freedom, const V& t) const {
    const Student<V> s = shared_call<StudentAt, V>(freedom, t);
    V tail = shared_call<ValueInside, V>(s.at) * T(0.5f);
    if (const auto far = s.excess > T(0); any(far)) {
      tail = select(far, tail * exp(s.excess * T(-0.5f) * s.n), tail);
    }
    tail = select(t == T(0), T(0.5f), tail);
    return nan_without_freedom(freedom, t, select(t < T(0), tail, T(1) - tail));
  }
};

struct StudentDensity {
  template <class V>
  OMF_INLINE V operator()(const V& freedom, const V& t) const {
    return nan_without_freedom(freedom, t, student_density<false>(freedom, t));
  }
};

struct StudentCdfSlope {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& freedom, const V& t) const {
    const Student<V> s = shared_call<StudentAt, V>(freedom, t);
    const V root = exp(shared_call<StudentExponent, V>(s) * T(0.5f));
    const V scale = shared_call<FreedomSlope, V>(s) * density_scale(s) * (s.ratio * sqrt(s.at.x));
    const V slope = select(root > T(0), beyond_normal(scale * root * root, freedom), T(0));
    return nan_without_freedom(freedom, t, copysign(slope, t));
  }
};

}  // namespace omf::op_betainc
