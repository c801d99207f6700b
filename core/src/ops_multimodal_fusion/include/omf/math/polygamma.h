// Polygamma of order n >= 1 on the whole real line: psi_n(x) = (-1)^(n+1) n! sum_k (x + k)^-(n+1).
//
// An `Order`, such as LowOrder, supplies the two halves of the reflection formula:
//   positive(x)  psi_n(x) for x > 0
//   pole_sum(a)  n! times the sum of (a + k)^-(n+1) over all integers k, for 0 <= a <= 1/2
#pragma once

#include "omf/math/polygamma_coefficients.h"

namespace omf {

constexpr int kMaxLowOrder = 6;

// An integer, at which every order above kMaxLowOrder has underflowed to zero.
template <class T>
constexpr T kHuge = sizeof(T) == 4 ? T(0x1p60) : T(0x1p200);

// DLMF 5.15.6. The periodic term sees only x - round(x), which is exact, so neither the error nor
// the time grows with |x|. Poles give +inf at odd orders and, as in torch, -inf at even ones.
template <class Order, class V>
OMF_INLINE V reflect(const Order& order, const V& x, const V& mirrored) {
  using T = typename V::Scalar;
  // -inf has no limit. torch makes it NaN at order 1 and a pole above.
  const V finite = max(x, order.n() == 1 ? -Limits<T>::kInfinity : -kHuge<T>);
  const V offset = finite - round(finite);
  const V poles = order.pole_sum(abs(offset));
  // Where both terms overflow, the nearest pole is by far the larger.
  const V smooth = select(poles < Limits<T>::kInfinity, mirrored, T(0));
  if (order.n() % 2 == 1) return poles - smooth;
  return smooth + select(offset < T(0), poles, -poles);
}

template <class Order>
struct Polygamma {
  Order order;

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    using T = typename V::Scalar;
    const auto left = x <= T(0);
    if (!any(left)) return order.positive(x);
    const V y = order.positive(select(left, T(1) - x, x));
    return select(left, reflect(order, x, y), y);
  }
};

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

// Orders 1 to 6: one fitted rational function covers all of x > 0, with no branch and no shift.
// The error grows with the order, from the rounding of x^n: polygamma's contract has the bounds.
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
    const V residue = fma(detail::minus_remainder<N>(bounded), bounded, N * c);
    return divide_by_power<N>(residue / x + c, x);
  }

  // A(a^2) / a^(n+1) with a fitted A, times 1 - 4 a^2 at even orders, which vanish at a = 1/2.
  template <class V>
  OMF_INLINE V pole_sum(const V& a) const {
    using T = typename V::Scalar;
    const V fitted = detail::pole_factor<N>(a * a);
    if constexpr (N % 2 == 1) {
      return divide_by_power<N + 1>(fitted, a);
    } else {
      const V twice = a + a;
      return divide_by_power<N + 1>(fitted * ((T(1) - twice) * (twice + T(1))), a);
    }
  }
};

}  // namespace omf
