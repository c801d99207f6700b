// erfcx(x) = exp(x^2) erfc(x) and its derivatives. Fits cover x >= 0, and below zero
//   erfcx(x) = 2 exp(x^2) - erfcx(-x),
// which, like each of its derivatives, loses at most a bit.
#pragma once

#include "kernel/coefficients.h"
#include "omf/math/normal.h"

namespace omf::op_ndtr {

struct Erfcx {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V a = abs(x);
    const V right = erfcx_nonnegative(a);
    const auto negative = x < 0.0f;
    if (!any(negative)) return right;
    return select(negative, fma(exp_of_square(x), 2.0f, -right), right);
  }
};

// The recurrence f' = 2 x f - 2 / sqrt(pi) cancels for x > 0, so each order has its own fit.
template <int kOrder>
struct ErfcxDerivative {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V a = abs(x);
    V right = fitted(min(a, kFarTail<V>));
    const V decay = kFarTail<V> / max(a, kFarTail<V>);  // from there it falls as a power of x
    for (int i = 0; i <= kOrder; ++i) right = right * decay;
    const auto negative = x < 0.0f;
    if (!any(negative)) return right;
    const V growing = exp_of_square(x) * growth_factor(x);
    return select(negative, kOrder == 2 ? growing - right : growing + right, right);
  }

  template <class V>
  OMF_INLINE static V fitted(const V& a) {
    if constexpr (kOrder == 1) return erfcx_first_derivative(a);
    if constexpr (kOrder == 2) return erfcx_second_derivative(a);
    if constexpr (kOrder == 3) return erfcx_third_derivative(a);
  }

  // This derivative of 2 exp(x^2), over exp(x^2).
  template <class V>
  OMF_INLINE static V growth_factor(const V& x) {
    if constexpr (kOrder == 1) return x * 4.0f;
    if constexpr (kOrder == 2) return fma(x * x, 8.0f, 4.0f);
    if constexpr (kOrder == 3) return fma(x * x, 16.0f, 24.0f) * x;
  }
};

}  // namespace omf::op_ndtr
