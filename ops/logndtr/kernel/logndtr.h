// log Phi(x), from the normal hazard function h(a) = phi(a) / Phi(-a) at a = |x|.
//
// With H = sqrt(2 pi) h, Phi(-a) = exp(-a^2 / 2) / H exactly, so
//   x < 0:   log Phi(x) = -(a^2 / 2 + log H), two terms of one sign;
//   x >= 0:  log Phi(x) = log(1 - Phi(-a)).
// Both sides share one fit and one logarithm, and there is no rare range.
#pragma once

#include "omf/math/normal.h"

namespace omf::op_logndtr {

struct Value {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V hazard = scaled_hazard(abs(x));
    const V minus_tail = -gaussian(max(x, 0.0f)) / hazard;
    const V rounded = minus_tail + 1.0f;
    const auto negative = x < 0.0f;
    const V logarithm = log_of_normal(select(negative, hazard, rounded));
    // Adding back what 1 - tail lost to rounding keeps the upper tail relatively accurate.
    return select(negative, x * -0.5f * x - logarithm, minus_tail - (rounded - 1.0f) + logarithm);
  }
};

}  // namespace omf::op_logndtr
