// log and exp for the CPU's lanes. Inline polynomials, so that they interleave with the formula.
#pragma once

#include "omf/cpu/lanes.h"
#include "omf/cpu/math_coefficients.h"
#include "omf/cpu/piecewise.h"
#include "omf/math/constants.h"

namespace omf {
namespace detail {

// log(x / 2^shift) for positive normal x = 2^e (1 + f), with 1 + f in [sqrt(1/2), sqrt(2)).
template <class V>
OMF_INLINE V log_shifted(const V& x, const V& shift) {
  using T = typename V::Scalar;
  using Word = typename V::Word;
  [[maybe_unused]] constexpr int kBits = Limits<T>::kMantissaBits;
  [[maybe_unused]] constexpr Word kRootHalf = __builtin_bit_cast(Word, T(0.7071067811865476));
  [[maybe_unused]] constexpr Word kMantissa = (Word{1} << kBits) - 1;
  constexpr T kNoFraction = 1 / Limits<T>::kEpsilon;  // 2^kBits
  if constexpr (kIsFloat<V>) {
    const V f = x.map_bits([](auto b) { return b - ((b - kRootHalf) & ~kMantissa); }) - 1;
    // e is converted where it stands, in the exponent field, and the constants undo that factor.
    const V field = x.map_bits([](auto b) {
      using Signed = decltype(b < b);
      return __builtin_convertvector(simd::bit_cast<Signed>((b - kRootHalf) & ~kMantissa),
                                     typename V::Values);
    });
    const V scaled_e = field - shift * kNoFraction;
    const V rest = fma(f * f, log1p_remainder(f), scaled_e * (kLog2Lo<T> / kNoFraction));
    return fma(scaled_e, kLog2Hi<T> / kNoFraction, f + rest);
  } else {
    // Only AVX-512 converts 64-bit integers, so e is put at the foot of a significand.
    [[maybe_unused]] constexpr Word kNoFractionBits = __builtin_bit_cast(Word, kNoFraction);
    [[maybe_unused]] constexpr Word kOffset = __builtin_bit_cast(Word, T(1)) - kRootHalf;
    const V e = x.map_bits([](auto b) { return ((b + kOffset) >> kBits) | kNoFractionBits; }) -
                (shift + (kNoFraction + Limits<T>::kExponentBias));
    const V f = x.map_bits([](auto b) { return ((b + kOffset) & kMantissa) + kRootHalf; }) - 1;
    // log(1 + f) = 2 atanh(s) with s = f / (2 + f), and 2 s = f - f^2/2 + s f^2/2.
    const V s = f / (f + 2);
    const V square = s * s;
    const V half_f2 = f * f * T(0.5);
    const V rest = fma(s, fma(square, atanh_remainder(square), half_f2), e * kLog2Lo<T>) - half_f2;
    return fma(e, kLog2Hi<T>, f + rest);
  }
}

// Adding this rounds to a multiple n of 1 / kSteps, and leaves n plus twice the exponent's bias in
// the low bits.
template <class T, int kSteps>
constexpr T kExponentRounder = T(1.5) / Limits<T>::kEpsilon / kSteps + 2 * Limits<T>::kExponentBias;

// y 2^floor(n), for biased = n + kExponentRounder. A subnormal result is rounded once.
template <int kSteps, class V>
OMF_INLINE V times_power_of_two(const V& y, const V& biased) {
  using T = typename V::Scalar;
  if constexpr (sizeof(typename V::Values) == 64) {
    return y.scaled(biased - kExponentRounder<T, kSteps>);
  } else {  // in two factors, each normal
    [[maybe_unused]] constexpr int kBits = Limits<T>::kMantissaBits;
    return y * biased.map_bits([](auto b) { return b / (2 * kSteps) << kBits; }) *
           biased.map_bits([](auto b) { return (b + kSteps) / (2 * kSteps) << kBits; });
  }
}

// exp(hi + lo) for small lo, and hi no further out than the overflow and underflow thresholds.
template <class V>
OMF_INLINE V exp_of_sum(const V& hi, const V& lo) {
  using T = typename V::Scalar;
  const V biased = fma(hi, kInverseLog2<T>, kExponentRounder<T, 1>);
  const V n = biased - kExponentRounder<T, 1>;
  const V r = fma(n, -kLog2Hi<T>, hi) + fma(n, -kLog2Lo<T>, lo);
  return times_power_of_two<1>(fma(r * r, exp_remainder(r), r) + 1, biased);
}

// exp(-a b / 2) in that same range, without the error of rounding a b. Where a register holds a
// table, 2^(i / 8) comes from there, which shortens the polynomial.
template <class V>
OMF_INLINE V gaussian_of_product(const V& a, const V& b) {
  using T = typename V::Scalar;
  if constexpr (sizeof(typename V::Values) == 16) {
    const auto exponent = two_product(a, b * T(-0.5));
    return exp_of_sum(exponent.hi, exponent.lo);
  } else {
    const V biased = fma(a * b, kInverseLog2<T> / -2, kExponentRounder<T, 8>);
    const V n = biased - kExponentRounder<T, 8>;
    const V r = fma(n, 2 * kLog2Lo<T>, fma(a, b, n * (2 * kLog2Hi<T>)));
    const V power = biased.map_bits([](auto i) { return simd::one_of_eight(kEighthPowers<T>, i); });
    return times_power_of_two<8>(fma(power * r, gaussian_slope(r), power), biased);
  }
}

}  // namespace detail

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> log_of_normal(const Lanes<T, K, Bytes>& x) {
  return detail::log_shifted(x, Lanes<T, K, Bytes>(0));
}

// A subnormal is scaled through its bits, because multiplying one is slow: under the exponent of 1
// they give 1 + x / kMinNormal.
template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> log_of_positive(const Lanes<T, K, Bytes>& x) {
  using V = Lanes<T, K, Bytes>;
  [[maybe_unused]] constexpr auto kOne = __builtin_bit_cast(typename V::Word, T(1));
  const auto tiny = x < Limits<T>::kMinNormal;
  const V scaled = x.map_bits([](auto b) { return b | kOne; }) - 1;
  return detail::log_shifted(select(tiny, scaled, x),
                             select(tiny, V(Limits<T>::kExponentBias - 1), 0));
}

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> log(const Lanes<T, K, Bytes>& x) {
  using V = Lanes<T, K, Bytes>;
  if (__builtin_expect(any(~((x >= Limits<T>::kMinNormal) & (x <= Limits<T>::kMax))), 0)) {
    const V special = select(x == 0, V(-Limits<T>::kInfinity), select(x < 0, Limits<T>::kNan, x));
    return select((x > 0) & (x <= Limits<T>::kMax), log_of_positive(x), special);
  }
  return log_of_normal(x);
}

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> exp(const Lanes<T, K, Bytes>& x) {
  constexpr T kLimit = sizeof(T) == 4 ? 110 : 760;
  return detail::exp_of_sum(min(max(x, -kLimit), kLimit), Lanes<T, K, Bytes>(0));
}

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> gaussian(const Lanes<T, K, Bytes>& x) {
  const auto size = min(abs(x), sizeof(T) == 4 ? 15 : 39);  // zero from here on
  return detail::gaussian_of_product(size, size);
}

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> exp_of_square(const Lanes<T, K, Bytes>& x) {
  const auto size = min(abs(x), sizeof(T) == 4 ? 10 : 27);  // infinite from here on
  return detail::gaussian_of_product(size, size * -2);
}

}  // namespace omf
