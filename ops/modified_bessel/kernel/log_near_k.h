// K and its derivatives where `is_near` holds: at the order m = v - round(v), and then by
// recurrence. The starting values are built from even functions of m, so their slopes keep every
// digit near 0.
#pragma once

#include "kernel/log_debye.h"

namespace omf::op_modified_bessel::real_order {

// A quantity and its derivative in the order. Compilers drop the slope where nothing reads it.
template <class V>
struct Dual {
  V value;
  V slope;

  friend OMF_INLINE Dual operator+(const Dual& a, const Dual& b) {
    return {a.value + b.value, a.slope + b.slope};
  }
  friend OMF_INLINE Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, fma(a.value, b.slope, a.slope * b.value)};
  }
  // a b + c, where b does not depend on the order.
  template <class B>
  OMF_INLINE Dual times_plus(const B& b, const Dual& c) const {
    return {fma(value, b, c.value), fma(slope, b, c.slope)};
  }
  template <class B>
  OMF_INLINE Dual times(const B& b) const {
    return {value * b, slope * b};
  }
  OMF_INLINE Dual times_order(const V& order) const {
    return {value * order, fma(slope, order, value)};
  }
  OMF_INLINE void take(const typename V::Mask& where, const Dual& other) {
    value = select(where, other.value, value);
    slope = select(where, other.slope, slope);
  }
};

template <class V, class T = typename V::Scalar>
OMF_INLINE V log_of_half(const V& x) {
  const auto small = x < T(0.5f);  // halving a subnormal would round
  const V logarithm = log(select(small, x, x * T(0.5f)));
  return select(small, logarithm - kLog2<T>, logarithm);
}

// At the order m + n, with a factor of (x / 2)^n / exp(exponent).
template <class V>
struct Rung {
  Dual<V> k;
  Dual<V> fall;   // -x dK/dx
  Dual<V> above;  // k of the next rung
  Dual<V> exponent;
};

// Temme's series, J. Comput. Phys. 19 (1975), for x < 1/2. It carries s = p + q in place of his q.
template <class V, class T = typename V::Scalar>
OMF_INLINE Rung<V> by_series(const V& m, const V& x, const V& log_half) {
  const Dual<V> square{m * m, m + m};
  const Dual<V> length{odd_lgamma(square.value) - log_half, m * odd_lgamma_slope(square.value)};
  const Dual<V> sigma = length.times_order(m);
  const V rising = exp(sigma.value);
  const V falling = T(1) / rising;
  const V cosh = (rising + falling) * T(0.5f);

  const V zero = splat(x, T(0));
  const Dual<V> sigma_squared = sigma * sigma;
  Dual<V> sinhc{zero, zero};  // sinh(sigma) / sigma
  for (int k = sizeof(SinhSeries<T>::c) / sizeof(T) - 1; k >= 0; --k) {
    sinhc = Dual<V>{sinhc.value + SinhSeries<T>::c[k], sinhc.slope} * sigma_squared;
  }
  sinhc.value = sinhc.value + T(1);
  const V direct = (rising - falling) * T(0.5f) / sigma.value;
  sinhc.take(sigma_squared.value > T(4), {direct, (cosh - direct) / sigma.value * sigma.slope});

  Dual<V> f = length * sinhc;
  Dual<V> s{cosh, sinhc.value * sigma.value * sigma.slope};
  Dual<V> p = Dual<V>{rising, rising * sigma.slope}.times(T(0.5f));
  Rung<V> rung{
      f, s, p, {square.value * even_lgamma(square.value), m * even_lgamma_slope(square.value)}};
  const V y = x * x * T(0.25f);
  for (int term = 1; term <= (kIsFloat<V> ? 4 : 7); ++term) {
    const T k = static_cast<T>(term);
    const V inverse = T(1) / (k * k - square.value);
    const V ratio = y * inverse * (1 / k);
    const Dual<V> w{ratio, ratio * inverse * square.slope};
    const Dual<V> next_f = f.times_plus(k, s) * w;
    s = s.times_plus(k, square * f) * w;
    p = p.times_order(m + k) * w;
    f = next_f;
    rung.k = rung.k + f;
    rung.fall = rung.fall + f.times_plus(-2 * k, s);
    rung.above = rung.above + f.times_plus(-k, p);
  }
  return rung;
}

template <class V, class T = typename V::Scalar>
OMF_INLINE Dual<V> next_k(const Dual<V>& k, const Dual<V>& fall, const V& order) {
  return (fall + k.times_order(order)).times(T(0.5f));
}

// The trapezoidal rule on the integral of exp(-x cosh t) cosh(m t), DLMF 10.32.9, for x >= 1/2.
template <class V, class T = typename V::Scalar>
OMF_INLINE Rung<V> by_quadrature(const V& m, const V& x) {
  const V angle = m * kStep<T>;
  const V square = angle * angle;
  const V step_sinh = fma(polynomial(square, SinhSeries<T>::c), square * angle, angle);
  const V step_excess = step_sinh * step_sinh / (sqrt(fma(step_sinh, step_sinh, T(1))) + T(1));
  const V zero = splat(x, T(0));
  V cosh = splat(x, T(1));  // of m t
  V sinh = zero;
  Dual<V> plain{splat(x, T(0.5f)), zero};
  Dual<V> weighted{zero, zero};  // by cosh t - 1
  for (int j = 0; j < static_cast<int>(sizeof(Trapezoid<T>::c) / sizeof(T)); ++j) {
    const V gain = fma(cosh, step_excess, sinh * step_sinh);
    sinh = sinh + fma(sinh, step_excess, cosh * step_sinh);
    cosh = cosh + gain;
    const T excess = Trapezoid<T>::c[j];
    const V weight = exp(max(x * -excess, T(-50)));  // never a slow subnormal
    const Dual<V> term = Dual<V>{cosh, sinh * (static_cast<T>(j + 1) * kStep<T>)}.times(weight);
    plain = plain + term;
    weighted = term.times_plus(excess, weighted);
  }
  const Dual<V> k = plain.times(kStep<T>);
  const Dual<V> fall = (plain + weighted).times(x * kStep<T>);
  return {k, fall, next_k(k, fall, m), {-x, zero}};
}

template <class V>
struct NearLog {
  Dual<V> logarithm;
  Dual<V> steepness;  // x times the size of the logarithm's slope in x
};

template <class V, class T = typename V::Scalar>
OMF_INLINE NearLog<V> near_log_k(const V& v, const V& x, const typename V::Mask& near) {
  const V steps = round(v);
  const V m = v - steps;
  const V log_half = log_of_half(x);
  const Dual<V> unset{x, x};
  Rung<V> rung{unset, unset, unset, unset};
  const auto small = x < T(0.5f);
  if (any(near & ~small)) rung = by_quadrature(m, x);
  if (any(near & small)) {
    const Rung<V> series = by_series(m, x, log_half);
    rung.k.take(small, series.k);
    rung.fall.take(small, series.fall);
    rung.above.take(small, series.above);
    rung.exponent.take(small, series.exponent);
  }

  // DLMF 10.29.2. Every term is positive.
  const V half_square = x * x * T(0.5f);
  V order = m;
  auto open = near & (order < v);
  for (int step = 0; step < (kIsFloat<V> ? 12 : 32) && any(open); ++step) {
    order = order + T(1);  // exact, since v is
    rung.fall.take(open, rung.k.times_plus(half_square, rung.above.times_order(order)));
    rung.k.take(open, rung.above);
    rung.above = next_k(rung.k, rung.fall, order);
    open = open & (order < v);
  }

  const V in_order = rung.k.slope / rung.k.value;
  const V steepness = rung.fall.value / rung.k.value;
  return {{fma(-steps, log_half, log_of_normal(rung.k.value) + rung.exponent.value),
           in_order + rung.exponent.slope},
          {steepness, fma(-steepness, in_order, rung.fall.slope / rung.k.value)}};
}

}  // namespace omf::op_modified_bessel::real_order
