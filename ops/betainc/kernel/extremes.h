// Shapes so tiny or so huge that the methods would leave the type's range. There I depends on them
// in a simple way, so they are exchanged for moderate ones, and the result is scaled back.
//
//   Exchange    Where                     Because
//   lifting     one shape is negligible   the other shape's tail is proportional to it
//   lowering    one dwarfs the other      I is a gamma function of b x, or of a y
//   narrowing   both are huge             I is a normal function of lambda / sqrt(m)
#pragma once

#include "kernel/point.h"
#include "omf/math/shared.h"

namespace omf::op_betainc {

// Below rounding, even times the logarithm of the least number.
template <class T>
constexpr T kNegligible = sizeof(T) == 4 ? 0x1p-34 : 0x1p-68;

// Beyond this a, the slope in a is `steady_slope`.
template <class T>
constexpr T kSteadyShape = sizeof(T) == 4 ? 0x1p28 : 0x1p58;

// Below the square of this, I is proportional to x^a for every moderate b. A smaller x is raised to
// that square, and the logarithm of the factor is kept as its `excess`.
template <class T>
constexpr T kRootOfLeastX = sizeof(T) == 4 ? 0x1p-30 : 0x1p-62;
template <class T>
constexpr T kLeastX = kRootOfLeastX<T> * kRootOfLeastX<T>;

// Whether some lane may need an exchange.
template <class V, class T = typename V::Scalar>
OMF_INLINE bool any_extreme(const V& a, const V& b) {
  return any((min(a, b) < kNegligible<T>) | (max(a, b) > kSteadyShape<T>));
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V lifted(const V& shape, const V& other) {
  return max(shape, min(other, T(1)) * kNegligible<T>);
}

// The shape over the lifted one.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lifting(const V& shape, const V& other) {
  const V least = min(other, T(1));
  const V scaled = shape * (1 / kNegligible<T>);  // a tile takes a subnormal for zero
  return select(scaled < least, scaled / least, T(1));
}

// The shape over the lowered one. It is an integer, so its product with a subnormal x is exact.
template <class V, class T = typename V::Scalar>
OMF_INLINE V lowering(const V& shape, const V& other) {
  return max(floor(shape * kNegligible<T> / max(other, T(1))), T(1));
}

// What lambda is divided by, and the shapes twice.
template <class V, class T = typename V::Scalar>
OMF_INLINE V narrowing(const V& a, const V& b) {
  const V square = min(a, b) * (kNegligible<T> * kNegligible<T>);
  return select(square > T(1), sqrt(square), T(1));
}

// As `point_at`, where a + b may overflow and the last rounding in lambda may be many deviations.
template <class V, class T = typename V::Scalar>
OMF_INLINE Point<V> point_for_any_shapes(const V& a, const V& b, const V& x) {
  const auto huge = max(a, b) > Limits<T>::kMax / 4;
  const V first = select(huge, a * T(0.25f), a);
  const V second = select(huge, b * T(0.25f), b);
  const V error = two_product(lost_in_total(first, second), x).lo;
  V lambda = distance_from_mean(first, second, x);
  lambda = select(max(a, b) > kSteadyShape<T>, lambda - error, lambda);
  return {a, b, x, T(1) - x, select(huge, lambda * T(4), lambda)};
}

// Lowering b raises x, but no further than this, which is then far out in the tail.
constexpr float kMaxRaisedX = 0.5f;

// The point after all three exchanges. lambda keeps the digits that the rounded shapes lose.
struct Exchanged {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE Point<V> operator()(const V& a, const V& b, const V& x) const {
    const auto kept = a <= b;
    Point<V> at = mirrored_unless(kept, point_for_any_shapes(a, b, x));
    at.a = lifted(at.a, at.b);

    const V factor = lowering(at.b, at.a);
    const auto lowers = factor > T(1);
    at.b = select(lowers, at.b / factor, at.b);
    at.x = select(lowers, min(at.x * factor, T(kMaxRaisedX)), at.x);
    at.y = select(lowers, T(1) - at.x, at.y);
    at.lambda = select(lowers & (at.x == T(kMaxRaisedX)), at.a * at.y - at.b * at.x, at.lambda);

    const V root = narrowing(a, b);
    const auto narrows = root > T(1);
    at.a = select(narrows, at.a / root / root, at.a);
    at.b = select(narrows, at.b / root / root, at.b);
    const V far = at.a * T(0x1p-20f);  // thousands of deviations
    at.lambda = select(narrows, max(min(at.lambda / root, far), -far), at.lambda);
    return mirrored_unless(kept, at);
  }
};

template <class V>
OMF_INLINE Point<V> moderate_point(const V& a, const V& b, const V& x, bool extreme) {
  return extreme ? shared_call<Exchanged, V>(a, b, x) : point_at(a, b, x);
}

// Two negligible shapes put all the mass at the ends, and I is b / (a + b) between them.
template <class V, class T = typename V::Scalar>
struct TwoMasses {
  static constexpr T kScale = 1 / kNegligible<T>;  // which leaves no subnormal
  V a;
  V b;

  OMF_INLINE typename V::Mask applies() const { return a + b < kNegligible<T>; }
  OMF_INLINE V total() const { return (a + b) * kScale; }
  OMF_INLINE V value() const { return b * kScale / total(); }
  OMF_INLINE V slope_in_a() const { return value() / total() * -kScale; }
  OMF_INLINE V density(const V& x) const {
    return max(a, b) * kScale / total() * (min(a, b) * kScale) / (x * kScale * (T(1) - x));
  }
  OMF_INLINE V dirichlet_grad(const V& x) const {
    return x * kScale / (a * kScale) * kScale / total();
  }
};

// log(1 + e) / e for 1 + e = x (a + b) / a. The derivative of I in a huge a is this times
// -P b / (a + b), to a relative 1 / a, for any b and x > 0.
template <class V, class T = typename V::Scalar>
OMF_INLINE V steady_slope(const Point<V>& at) {
  const V e = -at.lambda / at.a;
  const V near = select(abs(e) < Limits<T>::kEpsilon, T(1), small_log1p_minus_x(e) / e + T(1));
  return select(suits_small_log1p(e), near, log_of_product(at.x, at.b / at.a + T(1)) / e);
}

}  // namespace omf::op_betainc
