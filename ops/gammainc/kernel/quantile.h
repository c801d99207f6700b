// The x at which P(a, x) = p and Q(a, x) = q, for a positive, finite a and positive p and q.
// One of those two is given, and the other is 1 less it, rounded. So the smaller is always exact.
#pragma once

#include "kernel/tails.h"

namespace omf::op_gammainc {

template <class T>
constexpr T kThird = T(1) / 3;

// Below kTinyShape, Q is a E1(x). So a and q may be multiplied alike, which keeps them normal.
template <class T>
constexpr T kTinyShape = sizeof(T) == sizeof(float) ? 0x1p-100 : 0x1p-900;
template <class T>
constexpr T kShapeLift = sizeof(T) == sizeof(float) ? 0x1p50 : 0x1p200;

// log p, with what a rounded p has lost of a small q.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_lower(const V& p, const V& q) {
  return log(p) + ((T(1) - p) - q);
}

// The root of x^a / Gamma(a + 1) = p, which is below the quantile by the share x / (a + 1).
template <class V, class T = typename V::Scalar>
OMF_INLINE V root_of_first_term(const V& a, const V& log_p) {
  const auto small = a < kStirlingShape;
  const V by_stirling = fma(log_of_normal(a), T(0.5f), stirling_remainder(a)) + kHalfLogTwoPi<T>;
  const V exponent = (log_p + select(small, lgamma1p(a), by_stirling)) / a;
  const V root = exp(select(small, exponent, exponent - T(1)));
  return select(small, root, root * a);
}

// x / a - 1, after Wilson and Hilferty: the cube root of a gamma variable is nearly normal.
template <class V, class T = typename V::Scalar>
OMF_INLINE V guess_from_normal(const V& a, const V& p, const V& log_smaller) {
  const V t = sqrt(log_smaller * T(-2));
  const V deviation = kThird<T> / sqrt(a);
  const V w = (copysign(t - quantile_shortfall(t), p - T(0.5f)) - deviation) * deviation;
  return fma(w + T(3), w, T(3)) * w;
}

// From Q = x^(a - 1) exp(-x) / Gamma(a), which holds far out when a < 1.
template <class V, class T = typename V::Scalar>
OMF_INLINE V guess_for_small_shape(const V& a, const V& log_q) {
  const V t = max(log_of_normal(a) - log_q, T(0));
  return fma(a - T(1), log_of_normal(fma(t, T(0.7f), T(1))), t);
}

// Far above the mean, the cube overshoots. One round of Chernoff's x = a - log q + a log(x / a)
// brings it back.
template <class V, class T = typename V::Scalar>
OMF_INLINE V reined_in(const V& a, const V& x, const V& minus_log_q) {
  return select(x > a * T(4), min(x, fma(log_of_normal(x / a), a, a) + minus_log_q), x);
}

// Householder's fourth-order step for log T = log target, in log x. Both tails T are log-concave
// in log x, so Newton's step, which stands in far from the root, always converges.
// `offset` is added to the logarithm of T, so that a tiny T cannot underflow. `target` holds
// that factor already, and is negated where T is Q.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_step(const V& a, const V& x, const V& target, const V& offset, V& error) {
  V slope = x;  // of log T
  V newton = x;
  {
    Prefactor<V> f = prefactor(a, x);
    f.exponent = f.exponent + offset;
    const auto wanted = target < T(0);
    const V tail = either_tail(a, x, f, wanted);
    slope = times_exp(select(wanted, -a, a) * f.scale, f.exponent) / tail;
    newton = log_of_normal(abs(target) / tail) / slope;
  }
  const V bend = a - x - slope;  // the second derivative over the first
  const V size = (abs(bend) + T(1)) * abs(newton);
  error = size * size * size * abs(newton);
  const V second = bend * newton;
  const V third = fma(bend - slope, bend, -x) * newton * newton;
  const V step = newton * fma(second, T(0.5f), T(1)) / fma(third, kThird<T> / 2, second + T(1));
  return select(size < T(0.7f), step, min(max(newton, T(-1)), T(1)));
}

template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_inside(const V& a, const V& p, const V& q) {
  return (min(a, p) > T(0)) & (a < Limits<T>::kInfinity) & (q > T(0));
}

// Each lane stops as it converges. Ordinary input takes about two steps.
template <class V, class T = typename V::Scalar>
OMF_INLINE V quantile(V a, const V& p, V q) {
  constexpr int kMaxSteps = 6;
  constexpr T kExactGuess = kIsFloat<V> ? 0x1p34f : 0x1p90f;  // from this shape on, no step
  constexpr T kDeep = 0x1p-20f;
  auto open = is_inside(a, p, q);
  const auto tiny = a < kTinyShape<T>;
  a = select(tiny, a * kShapeLift<T>, a);
  q = select(tiny, min(q * kShapeLift<T>, T(0.5f)), q);  // x underflows long before that
  // A small shape's Q is small for x near 1 too, where its series takes no offset.
  const auto far = q < min(a, T(1)) * kDeep;
  const V log_p = log_lower(p, q);
  const V log_q = log(q);
  const V log_smaller = min(log_p, log_q);
  V x = root_of_first_term(a, log_p);
  {
    const V central = fma(guess_from_normal(a, p, log_smaller), a, a);
    const V other = select(a < T(0.5f), guess_for_small_shape(a, log_q), central);
    const V least = x * ((a + T(1)) / (a + T(1) - x));
    const auto unsettled = x > Limits<T>::kEpsilon;
    x = select(unsettled, max(least, other), x);
    open = open & unsettled & (a < kExactGuess);
  }
  const V offset = select(far | (p < kDeep), -log_smaller, T(0));
  const V size = select(offset == T(0), min(p, q), T(1));
  const V target = select(q < p, -size, size);
  if (any(far)) x = select(far, reined_in(a, x, offset), x);
  for (int steps = 0; steps < kMaxSteps && any(open); ++steps) {
    V error = x;
    const V step = log_step(a, x, target, offset, error);
    x = select(open, fma(x, expm1(step), x), x);
    open = open & (error > 4 * Limits<T>::kEpsilon);
  }
  return x;
}

}  // namespace omf::op_gammainc
