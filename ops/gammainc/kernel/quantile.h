// The x at which P(a, x) = p, for a positive, finite a and 0 < p < 1.
#pragma once

#include "kernel/tails.h"

namespace omf::op_gammainc {

template <class T>
constexpr T kThird = T(1) / 3;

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
OMF_INLINE V guess_from_normal(const V& a, const V& p, const V& log_p) {
  const V t = sqrt(select(p > T(0.5f), log_of_normal(T(1) - p), log_p) * T(-2));
  const V deviation = kThird<T> / sqrt(a);
  const V w = (copysign(t - quantile_shortfall(t), p - T(0.5f)) - deviation) * deviation;
  return fma(w + T(3), w, T(3)) * w;
}

// From Q = x^(a - 1) exp(-x) / Gamma(a), which holds far out when a < 1.
template <class V, class T = typename V::Scalar>
OMF_INLINE V guess_for_small_shape(const V& a, const V& p) {
  const V t = log_of_normal(max(a / (T(1) - p), T(1)));
  return fma(a - T(1), log_of_normal(fma(t, T(0.7f), T(1))), t);
}

// Householder's fourth-order step for log T = log target, in log x. Both tails T are log-concave
// in log x, so Newton's step, which stands in far from the root, always converges.
// `offset` is added to the logarithm of T, so that a tiny T cannot underflow.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log_step(const V& a, const V& x, const V& p, const V& offset, V& error) {
  V slope = x;  // of log T
  V newton = x;
  {
    Prefactor<V> f = prefactor(a, x);
    f.exponent = f.exponent + offset;
    const auto wanted = p > T(0.5f);
    const V tail = either_tail(a, x, f, wanted);
    slope = times_exp(select(wanted, -a, a) * f.scale, f.exponent) / tail;
    const V target = select(wanted, T(1) - p, select(offset == T(0), p, T(1)));
    newton = log_of_normal(target / tail) / slope;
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
OMF_INLINE typename V::Mask is_inside(const V& a, const V& p) {
  return (min(a, p) > T(0)) & (a < Limits<T>::kInfinity) & (p < T(1));
}

// Each lane stops as it converges. Ordinary input takes about two steps.
template <class V, class T = typename V::Scalar>
OMF_INLINE V quantile(const V& a, const V& p) {
  constexpr int kMaxSteps = 6;
  constexpr T kExactGuess = kIsFloat<V> ? 0x1p34f : 0x1p90f;  // from this shape on, no step
  auto open = is_inside(a, p);
  V offset = log(p);
  V x = root_of_first_term(a, offset);
  {
    const V central = fma(guess_from_normal(a, p, offset), a, a);
    const V other = select(a < T(0.5f), guess_for_small_shape(a, p), central);
    const V least = x / (T(1) - x / (a + T(1)));
    const auto unsettled = x > Limits<T>::kEpsilon;
    x = select(unsettled, max(least, other), x);
    open = open & unsettled & (a < kExactGuess);
  }
  offset = select(p < T(0x1p-20f), -offset, T(0));
  for (int steps = 0; steps < kMaxSteps && any(open); ++steps) {
    V error = x;
    const V step = log_step(a, x, p, offset, error);
    x = select(open, fma(x, expm1(step), x), x);
    open = open & (error > 4 * Limits<T>::kEpsilon);
  }
  return x;
}

}  // namespace omf::op_gammainc
