// log Phi(x). With H = sqrt(2 pi) h for the normal hazard function h(a) = phi(a) / Phi(-a) at
// a = |x|, Phi(-a) = exp(-a^2 / 2) / H exactly, so
//   x < 0:   log Phi(x) = -(a^2 / 2 + log H), two terms of one sign;
//   x >= 0:  log Phi(x) = log(1 - Phi(-a)).
// On a tile both sides share one fit and one logarithm. The CPU needs H only in the far tails.
// Between those it has a polynomial around each integer, times the Gaussian on the upper side.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/normal.h"

namespace omf::op_logndtr {

constexpr float kPiecesEnd = 15.5f;

template <class V>
OMF_INLINE V from_hazard(const V& x) {
  const V hazard = scaled_hazard(abs(x));
  const V minus_tail = -gaussian(max(x, 0.0f)) / hazard;
  const V rounded = minus_tail + 1.0f;
  const auto negative = x < 0.0f;
  const V logarithm = log_of_normal(select(negative, hazard, rounded));
  // Adding back what 1 - tail lost to rounding keeps the upper tail relatively accurate.
  return select(negative, x * -0.5f * x - logarithm, minus_tail - (rounded - 1.0f) + logarithm);
}

template <class V>
OMF_INLINE V from_pieces(const V& x) {
  V scaled = scaled_value(x);
  V size = abs(x);
  const auto far = size >= kPiecesEnd;
  if (any(far)) {
    const V inverse = 1.0f / min(size, kFarTail<V>);
    const V tail = far_tail(inverse * inverse) * inverse;  // 1 / H
    scaled = select(far, select(x < 0.0f, fma(x * -0.5f, x, log_of_normal(tail)), -tail), scaled);
    size = max(x, 0.0f);  // underflow is slow, even in an unused Gaussian
  }
  return select(x > 0.5f, scaled * gaussian(size), scaled);
}

struct Value {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    if constexpr (V::kOnTile) {
      return from_hazard(x);
    } else {
      return from_pieces(x);
    }
  }
};

}  // namespace omf::op_logndtr
