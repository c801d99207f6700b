// Polygamma of order n >= 1 on the whole real line: psi_n(x) = (-1)^(n+1) n! sum_k (x + k)^-(n+1).
//
// An `Order` (low_order.h, high_order.h) supplies the two halves of the reflection formula:
//   positive(x)  psi_n(x) for x > 0
//   pole_sum(a)  n! times the sum of (a + k)^-(n+1) over all integers k, for 0 <= a <= 1/2
#pragma once

#include "constants.h"

namespace omf::op_polygamma {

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

}  // namespace omf::op_polygamma
