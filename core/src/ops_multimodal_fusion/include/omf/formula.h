// What a formula may assume about every lane type. Include a back end's lanes first.
//
// A formula is a template over a lane type V, with V::Scalar, V::Mask and:
//   + - * /                      between lanes and scalars
//   < <= > >= ==, & | ~          masks; there is no != because the chips disagree about NaN
//   any(m), select(m, a, b)      a or b may be a scalar
//   splat(like, scalar)          a tile cannot be made from a scalar alone
//   fma(a, b, c)                 b and c may be scalars; fused only where V::kFused
//   min(x, y), max(x, y)         a NaN in x is kept
//   abs sqrt round floor copysign log exp
//   log_of_normal(x)             a cheaper log, for x known to be positive, finite and normal
//   log_of_positive(x)           the same with subnormals, and with no branch
//   gaussian(x)                  exp(-x^2 / 2), without the error of rounding x^2
//   exp_of_square(x)             exp(x^2), likewise
//   high_half(x)                 the upper half of the significand: products of two are exact
//   polynomial(x, c), rational(x, p, q)    coefficients from the constant term up
//   piecewise<pieces>(x)         a polynomial for each of the `Pieces` below; slow on the NPU
// and, once it includes omf/functions.h:
//   log1p expm1
//   sinpi(x), cospi(x)           sin(pi x) and cos(pi x), for any x and with exact zeros
#pragma once

#include "omf/portable.h"

namespace omf {

template <class V>
constexpr bool kIsFloat = sizeof(typename V::Scalar) == sizeof(float);

// Polynomials in x - c, for the nearest centre c. The centres are the numbers for which c + shift
// has no `dropped_bits` at the end of its significand, so a lane's own bits number its piece.
// Beyond the pieces the result is meaningless, but a NaN is kept. fitting.py makes these.
template <class T, int Count, int Terms>
struct Pieces {
  static constexpr int kCount = Count;
  static constexpr int kTerms = Terms;
  T shift;
  int dropped_bits;
  T centres[Count];
  T coefficients[Count][Terms];
};

// The unevaluated sum hi + lo.
template <class V>
struct Sum {
  V hi;
  V lo;
};

// a * b as hi + lo, barring overflow and underflow. Without FMA this is Dekker's product.
template <class V>
OMF_INLINE Sum<V> two_product(const V& a, const V& b) {
  V hi = a * b;  // not const: GCC would copy it through memory in halves, and stall
  if constexpr (V::kFused) {
    return {hi, fma(a, b, -hi)};
  } else {
    const V a_high = high_half(a);
    const V b_high = high_half(b);
    const V a_low = a - a_high;
    const V b_low = b - b_high;
    return {hi, a_high * b_high - hi + a_high * b_low + a_low * b_high + a_low * b_low};
  }
}

}  // namespace omf
