// I and its derivatives where `is_near` holds, from the power series of its square, DLMF 10.31.3:
//   I^2 = (x / 2)^(2 v) / Gamma(1 + v)^2 (d_0 + d_1 + ...),   d_0 = 1.
// The series of I itself is shorter, but its slope in v loses every digit for a small v.
#pragma once

#include "kernel/log_near_k.h"
#include "omf/math/quotient.h"

namespace omf::op_modified_bessel::real_order {

// Sums from k = 1, over x.
template <class V>
struct SquareSums {
  V plain;     // of d_k
  V weighted;  // of k d_k
  V divided;   // of d_k / (v + k)
};

template <class V, class T = typename V::Scalar>
OMF_INLINE SquareSums<V> square_sums(const V& v, const V& x) {
  const V zero = splat(x, T(0));
  SquareSums<V> sums{zero, zero, zero};
  for (int term = kIsFloat<V> ? 29 : 74; term > 0; --term) {
    const T k = static_cast<T>(term);
    const V shifted = v + k;
    // d_k / d_(k-1) is x times this. Rounding x^2 once would move every term the same way.
    const V ratio = (v + (k - T(0.5f))) / (fma(v, 2 * k, k * k) * shifted) * x;
    sums.plain = fma(sums.plain, x, T(1)) * ratio;
    sums.weighted = fma(sums.weighted, x, k) * ratio;
    sums.divided = fma(sums.divided, x, T(1) / shifted) * ratio;
  }
  return sums;
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V near_log_i(const V& v, const V& x) {
  const V log_half = log_of_half(x);
  const V log_v = log_of_normal(v);
  const V rest = fma(log_v, T(-0.5f), -kHalfLogTwoPi<T>) - stirling_remainder(v);
  const V leading =
      select(v > T(2), fma(v, log_half - log_v + T(1), rest), v * log_half - lgamma1p(v));
  return fma(log1p(square_sums(v, x).plain * x), T(0.5f), leading);
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V near_log_i_dx(const V& v, const V& x) {
  const SquareSums<V> sums = square_sums(v, x);
  return fma(sums.weighted, T(1) / fma(sums.plain, x, T(1)), quotient_of_small(v, x));
}

// By the Wronskian, DLMF 10.28.2, 1 / (I K) is the sum of their two steepnesses. By Bessel's
// equation, the slope in v of I's is the integral of 2 v I(t)^2 / t from 0 to x, over I(x)^2.
// So every term here has one sign.
template <class V, class T = typename V::Scalar>
OMF_INLINE V near_log_i_dv(const V& v, const V& x, const NearLog<V>& k) {
  const SquareSums<V> sums = square_sums(v, x);
  const V total = fma(sums.plain, x, T(1));
  const Dual<V> own{v + sums.weighted * x / total, fma(sums.divided * x, v, T(1)) / total};
  const Dual<V> both = own + k.steepness;
  return -(k.logarithm.slope + both.slope / both.value);
}

}  // namespace omf::op_modified_bessel::real_order
