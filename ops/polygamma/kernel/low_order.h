// Orders 1 to 6: one fitted rational function covers all of x > 0, with no branch and no shift.
// The error grows with the order, from the rounding of x^n: contract.py has the bounds.
#pragma once

#include "coefficients.h"
#include "constants.h"

namespace omf::op_polygamma {

template <int Exponent, class V>
OMF_INLINE V divide_by_small_power(const V& y, const V& x) {
  static_assert(Exponent <= 4);
  if constexpr (Exponent == 0) {
    return y;
  } else if constexpr (Exponent == 1) {
    return y / x;
  } else if constexpr (Exponent == 2) {
    return y / (x * x);
  } else if constexpr (Exponent == 3) {
    return y / (x * x * x);
  } else {
    const V square = x * x;
    return y / (square * square);
  }
}

// y / x^Exponent in two halves, so that a power leaves the normal range only after the result has.
template <int Exponent, class V>
OMF_INLINE V divide_by_power(const V& y, const V& x) {
  return divide_by_small_power<Exponent / 2>(divide_by_small_power<(Exponent + 1) / 2>(y, x), x);
}

template <int N>
struct LowOrder {
  static_assert(1 <= N && N <= kMaxLowOrder);

  OMF_INLINE int n() const { return N; }

  // psi_n(x) = (c + (n c - x R(x)) / x) / x^n, with c = (-1)^(n+1) (n-1)!. The pole at 0 and the
  // decay at infinity are exact; the fitted x R(x) rises from 0 to n c / 2 and is at most about a
  // quarter of the result, which damps its rounding errors.
  template <class V>
  OMF_INLINE V positive(const V& x) const {
    using T = typename V::Scalar;
    constexpr int kLeading[] = {1, -1, 2, -6, 24, -120};
    constexpr T c = kLeading[N - 1];
    // Past this, x R(x) is as good as constant, and R's polynomials could overflow.
    const V bounded = min(x, kIsFloat<V> ? T(0x1p16f) : T(0x1p32f));
    const V residue = fma(minus_remainder<N>(bounded), bounded, N * c);
    return divide_by_power<N>(residue / x + c, x);
  }

  // A(a^2) / a^(n+1) with a fitted A, times 1 - 4 a^2 at even orders, which vanish at a = 1/2.
  template <class V>
  OMF_INLINE V pole_sum(const V& a) const {
    using T = typename V::Scalar;
    const V fitted = pole_factor<N>(a * a);
    if constexpr (N % 2 == 1) {
      return divide_by_power<N + 1>(fitted, a);
    } else {
      const V twice = a + a;
      return divide_by_power<N + 1>(fitted * ((T(1) - twice) * (twice + T(1))), a);
    }
  }
};

}  // namespace omf::op_polygamma
