// Branch-free conversions and functions of one lane, which the compiler can vectorise.
#pragma once

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace omf_sim {

inline uint32_t to_bits(float value) { return std::bit_cast<uint32_t>(value); }
inline float from_bits(uint32_t bits) { return std::bit_cast<float>(bits); }

constexpr uint32_t kSign = 0x80000000, kInfinity = 0x7f800000;

inline float half_to_float(uint32_t half) {
  const uint32_t magnitude = half & 0x7fff;
  const uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 224u << 23 : 112u << 23);
  const uint32_t subnormal = to_bits(float(int32_t(magnitude)) * 0x1p-24f);
  return from_bits((half & 0x8000) << 16 | (magnitude < 0x400 ? subnormal : normal));
}

inline float bfloat_to_float(uint32_t bfloat) { return from_bits(bfloat << 16); }

// Drops the low `Bits` bits, rounding to nearest, ties to even.
template <int Bits>
uint32_t round_off(uint32_t bits) {
  return (bits + (1u << (Bits - 1)) - 1 + (bits >> Bits & 1)) >> Bits;
}

// Saturation turns infinity into the largest finite value, and NaN into zero.
inline uint16_t pack(float value, uint32_t magnitude, uint32_t infinity, bool saturates) {
  const uint32_t largest = infinity - saturates;
  const uint32_t number =
      (to_bits(value) & kSign) >> 16 | (magnitude < largest ? magnitude : largest);
  return value == value ? number : saturates ? 0 : 0x7fff;
}

inline uint16_t float_to_half(float value, bool saturates) {
  const float magnitude = std::fabs(value);
  // At 0.5 a float's last bit is worth 2^-24, as a subnormal half's is.
  const uint32_t subnormal = to_bits(magnitude + 0.5f) - to_bits(0.5f);
  const uint32_t normal = round_off<13>(to_bits(magnitude) - (112u << 23));
  return pack(value, magnitude < 0x1p-14f ? subnormal : normal, 0x7c00, saturates);
}

inline uint16_t float_to_bfloat(float value, bool saturates) {
  return pack(value, round_off<16>(to_bits(value) & ~kSign), 0x7f80, saturates);
}

// NaN wins, and +0 is above -0.
inline float maximum(float a, float b) {
  return a == b ? from_bits(to_bits(a) & to_bits(b)) : (a > b) | (a != a) ? a : b;
}
inline float minimum(float a, float b) {
  return a == b ? from_bits(to_bits(a) | to_bits(b)) : (a < b) | (a != a) ? a : b;
}

// ln(2^k m) = k ln 2 + 2 atanh((m - 1) / (m + 1)), with m within a factor of sqrt 2 of 1.
// The series is cut below 2^-50.
inline double logarithm(float x) {
  const bool tiny = x < FLT_MIN;
  const uint32_t bits = to_bits(tiny ? x * 0x1p24f : x);
  const int32_t k = int32_t(bits - to_bits(std::numbers::sqrt2_v<float> / 2)) >> 23;
  const double m = from_bits(bits - (uint32_t(k) << 23));
  const double s = (m - 1) / (m + 1), square = s * s;
  double series = 0;
#pragma GCC unroll 9
  for (int n = 17; n > 0; n -= 2) series = std::fma(series, square, 2.0 / n);
  const double result = (k - (tiny ? 24 : 0)) * std::numbers::ln2 + s * series;
  const float special = x == 0 ? -INFINITY : x > 0 ? x : NAN;
  const double wide = x;
  return (wide > 0) & (wide < INFINITY) ? result : special;
}

// e^x = 2^k e^r with |r| <= ln 2 / 2. The error, from rounding k ln 2, is below 2^-45.
inline double exponential(float x) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves an integer in the low bits
  const double clamped = x < -110 ? -110 : x > 90 ? 90 : x;
  const double shifted = clamped * std::numbers::log2e + kRounder;
  const double r = std::fma(kRounder - shifted, std::numbers::ln2, clamped);
  double series = 0, coefficient = 1.0 / 479001600;  // 1 / 12!
#pragma GCC unroll 13
  for (int n = 12; n > 0; coefficient *= n--) series = std::fma(series, r, coefficient);
  const double power = std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
  return std::fma(series, r, 1.0) * power;
}

// Moves a result to a neighbour, unless `error` is zero. The side depends on the operands alone, so
// equal inputs give equal outputs anywhere. No step reaches zero, infinity or the subnormal range.
inline float perturb(float rounded, float error, float a, float b) {
  uint32_t hash = (to_bits(a) + (to_bits(b) ^ to_bits(b) >> 13)) * 0x9e3779b1;
  hash = (hash ^ hash >> 15) * 0x9e3779b1;
  const uint32_t magnitude = to_bits(rounded) & ~kSign;
  const uint32_t moves = uint32_t(error != 0) & uint32_t(magnitude - 2 < kInfinity - 3) &
                         uint32_t(magnitude != to_bits(FLT_MIN));
  return from_bits(to_bits(rounded) + moves * ((hash >> 31) * 2 - 1));
}

}  // namespace omf_sim
