// Orders 2 to 6 for float results on the CPU. In float lanes, rounding x^n alone would cost more
// than torch's whole error, so these run in double lanes, with fits that are only as long as float
// needs. The result is within 1 ULP.
#pragma once

#include "omf/formula.h"
#include "wide_coefficients.h"

namespace omf::op_polygamma {

template <int Exponent, class V>
OMF_INLINE V fixed_power(const V& x) {
  if constexpr (Exponent == 1) {
    return x;
  } else if constexpr (Exponent % 2 == 1) {
    return fixed_power<Exponent - 1>(x) * x;
  } else {
    return fixed_power<Exponent / 2>(x * x);
  }
}

// A power leaves double's range only long after the result has left float's, so each half takes
// one division.
template <int N>
struct WideOrder {
  using Fits = WideFits<N>;

  OMF_INLINE int n() const { return N; }

  template <class V>
  OMF_INLINE V positive(const V& x) const {
    // Past this every order is zero in float, and the numerator could overflow.
    const V bounded = min(x, typename V::Scalar(0x1p80f));
    return polynomial(bounded, Fits::kPositiveP) /
           (polynomial(bounded, Fits::kPositiveQ) * fixed_power<N + 1>(bounded));
  }

  // As in LowOrder, but with a rational A.
  template <class V>
  OMF_INLINE V pole_sum(const V& a) const {
    using T = typename V::Scalar;
    const V square = a * a;
    V numerator = polynomial(square, Fits::kPoleP);
    if constexpr (N % 2 == 0) numerator = numerator * fma(square, T(-4), T(1));
    return numerator / (polynomial(square, Fits::kPoleQ) * fixed_power<N + 1>(a));
  }
};

}  // namespace omf::op_polygamma
