// The first three derivatives of log Phi. With f = phi(x) / Phi(x) and u = x + f, they are
//   f,   -f u,   f (u (u + f) - 1).
// Below zero u and the last bracket cancel badly, so there both come from fits in a = -x.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/normal.h"

namespace omf::op_logndtr {

template <int kOrder>
struct Derivative {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V a = min(abs(x), kFarTail<V>);
    const V excess = hazard_excess(a);
    const V hazard = a + excess;
    const V density = gaussian(max(x, 0.0f)) * kNormalPeak<V>;
    const V upper = density / (1.0f - density / hazard);  // f for x >= 0
    const auto negative = x < 0.0f;
    if constexpr (kOrder == 1) {
      return select(negative, excess - x, upper);
    } else if constexpr (kOrder == 2) {
      return -select(negative, hazard * excess, upper * (a + upper));
    } else {
      const V u = a + upper;
      const V decay = kFarTail<V> / max(-x, kFarTail<V>);  // from there it falls as 1 / x^3
      const V lower = lower_third_derivative(a) * decay * decay * decay;
      return select(negative, lower, upper * fma(u, u + upper, -1.0f));
    }
  }
};

}  // namespace omf::op_logndtr
