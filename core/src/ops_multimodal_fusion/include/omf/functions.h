// log1p, expm1, sinpi and cospi for every lane type. Include a back end's lanes first.
// omf/formula.h leaves this out, so that a plugin may define these names itself.
//
// The worst errors seen on millions of inputs, in ULP. The tile's are the simulator's, and in
// brackets those with its Ln, Exp and Div moved by 1 ULP.
//
//           float   double   float, double without FMA   tile        live tiles
//   log1p   1.7     1.5      1.7, 1.5                    1.5 (3.5)   5
//   expm1   1.5     1.3      1.5, 1.2                    1.0 (3.0)   5
//   sinpi   1.1     0.9      1.7, 1.6                    1.7         11
//   cospi   0.9     0.9      1.7, 1.7                    1.7         9
#pragma once

#include "omf/formula.h"
#include "omf/math/constants.h"
#include "omf/math/function_coefficients.h"

namespace omf {
namespace detail {

// A tile's exp is one call, and subtracting 1 loses at most a bit outside the polynomial's range.
template <class V>
OMF_INLINE V expm1_from_exp(const V& x) {
  return select(abs(x) < 0.7f, fma(x * x, wide_expm1_remainder(x), x), exp(x) - 1.0f);
}

// With x = n log 2 + r, expm1(x) = (2^n - 1) + 2^n expm1(r). Half of that is summed, because 2^n
// overflows before the result does.
template <class V>
OMF_INLINE V expm1_by_reduction(const V& x) {
  using T = typename V::Scalar;
  // Adding this rounds to an integer n, and leaves the exponent of 2^(n - 1) in the low bits.
  constexpr T kRounder = T(1.5) / Limits<T>::kEpsilon + (Limits<T>::kExponentBias - 1);
  const V bounded = min(max(x, T(-40)), T(kIsFloat<V> ? 89 : 710));  // -1 and inf from here on
  const V biased = fma(bounded, kInverseLog2<T>, kRounder);
  const V n = biased - kRounder;
  const V scale = biased.map_bits([](auto b) { return b << Limits<T>::kMantissaBits; });
  // r = hi + lo, and hi is exact. It is added first, where the sum cancels.
  const V hi = fma(n, -kLog2Hi<T>, bounded);
  const V lo = n * -kLog2Lo<T>;
  const V r = hi + lo;
  const V rest = fma(r * r, expm1_remainder(r), lo);
  return fma(scale, rest, fma(scale, hi, scale - T(0.5))) * T(2);
}

// x less the nearest even integer, exactly.
template <class V>
OMF_INLINE V remainder_by_two(const V& x) {
  using T = typename V::Scalar;
  return fma(round(x * T(0.5f)), T(-2), x);
}

// sin(pi a), which is cos(pi b), for a + b = 1/2 and a, b >= 0. Only the smaller need be exact.
template <class V>
OMF_INLINE V sinpi_in_first_quadrant(const V& a, const V& b) {
  using T = typename V::Scalar;
  const V t = min(a, b);
  const V square = t * t;
  const V sine = fma(t, kPi<T>, t * sinpi_remainder(square));
  return select(a < b, sine, fma(square, cospi_remainder(square), T(1)));
}

}  // namespace detail

// log(u) for the rounded u = 1 + x, and the first-order term of what that rounding lost.
template <class V, class T = typename V::Scalar>
OMF_INLINE V log1p(const V& x) {
  const V u = x + T(1);
  const V lost = (x - (u - T(1))) / u;  // NaN at -1 and inf
  // u is never subnormal, and that is all that a tile's log adds to log_of_normal.
  const V logarithm = V::kOnTile ? log_of_normal(u) : log(u);
  return select(u == T(1), x, logarithm + select(lost < T(1), lost, T(0)));
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V expm1(const V& x) {
  const auto tiny = abs(x) < Limits<T>::kEpsilon / 2;  // keeps -0 and subnormals
  if constexpr (V::kOnTile) {
    return select(tiny, x, detail::expm1_from_exp(x));
  } else {
    return select(tiny, x, detail::expm1_by_reduction(x));
  }
}

// At integers it is a zero with the sign of x, as IEEE 754 asks.
template <class V, class T = typename V::Scalar>
OMF_INLINE V sinpi(const V& x) {
  const V r = detail::remainder_by_two(x);
  const V size = abs(r);
  const V a = min(size, T(1) - size);
  return copysign(detail::sinpi_in_first_quadrant(a, T(0.5f) - a), select(a > T(0), r, x));
}

// Its zeros are +0.
template <class V, class T = typename V::Scalar>
OMF_INLINE V cospi(const V& x) {
  const V size = abs(detail::remainder_by_two(x));
  const V b = min(size, T(1) - size);
  const V y = detail::sinpi_in_first_quadrant(T(0.5f) - b, b);
  return select(size > T(0.5f), -y, y);
}

// So that a formula outside namespace omf finds them for tiles too.
namespace npu {
using omf::cospi;
using omf::expm1;
using omf::log1p;
using omf::sinpi;
}  // namespace npu

}  // namespace omf
