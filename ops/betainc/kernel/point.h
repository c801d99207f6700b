// The arguments of I_x(a, b), and what every method derives from them.
#pragma once

#include "omf/math/gamma.h"

namespace omf::op_betainc {

template <class V>
struct Point {
  V a;
  V b;
  V x;
  V y;       // 1 - x, which is exact where it is the smaller
  V lambda;  // a y - b x: positive below the mean, and relatively accurate beside it
};

// A function and its derivative in one shape.
template <class V>
struct Sloped {
  V value;
  V slope;
};

// What rounding takes from the sum of two shapes.
template <class V>
OMF_INLINE V lost_in_total(const V& a, const V& b) {
  return min(a, b) - (a + b - max(a, b));
}

// The subtractions are exact where they cancel.
template <class V>
OMF_INLINE V distance_from_mean(const V& a, const V& b, const V& x) {
  const Sum<V> product = two_product(a + b, x);
  return a - product.hi - product.lo - lost_in_total(a, b) * x;
}

template <class V, class T = typename V::Scalar>
OMF_INLINE Point<V> point_at(const V& a, const V& b, const V& x) {
  return {a, b, x, T(1) - x, distance_from_mean(a, b, x)};
}

// The point of I_y(b, a) = 1 - I_x(a, b).
template <class V>
OMF_INLINE Point<V> mirrored(const Point<V>& at) {
  return {at.b, at.a, at.y, at.x, -at.lambda};
}

template <class V>
OMF_INLINE Point<V> mirrored_unless(const typename V::Mask& kept, const Point<V>& at) {
  return {select(kept, at.a, at.b), select(kept, at.b, at.a), select(kept, at.x, at.y),
          select(kept, at.y, at.x), select(kept, at.lambda, -at.lambda)};
}

// a b / (a + b). The distribution is the nearer to normal, the larger this is.
template <class V>
OMF_INLINE V reduced_shape(const Point<V>& at) {
  return max(at.a, at.b) / (at.a + at.b) * min(at.a, at.b);
}

// log(x factor) for x > 0 and factor >= 1, where a subnormal product would lose digits.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_of_product(const V& x, const V& factor) {
  constexpr T kLogScale = Limits<T>::kMantissaBits * 0.69314718055994531;
  const auto normal = x >= 2 * Limits<T>::kMinNormal;  // a factor of 1 may have rounded down
  const V scaled = log_of_normal(select(normal, x, x * (1 / Limits<T>::kEpsilon)) * factor);
  return select(normal, scaled, scaled - kLogScale);
}

}  // namespace omf::op_betainc
