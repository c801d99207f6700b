// The little that differs between a host compiler and Ascend's device compiler.
#pragma once

// Marks every function that a formula calls. omf/npu/device.h defines the device's version.
#ifndef OMF_INLINE
#define OMF_INLINE inline __attribute__((always_inline))
#endif

namespace omf {

// Device code has no <limits>.
template <class T>
struct Limits;

template <>
struct Limits<float> {
  static constexpr int kMantissaBits = 23;
  static constexpr int kExponentBias = 127;
  static constexpr float kEpsilon = 0x1p-23f;
  static constexpr float kMinNormal = 0x1p-126f;
  static constexpr float kMax = 0x1.fffffep127f;
  static constexpr float kInfinity = __builtin_inff();
  static constexpr float kNan = __builtin_nanf("");
};

template <>
struct Limits<double> {
  static constexpr int kMantissaBits = 52;
  static constexpr int kExponentBias = 1023;
  static constexpr double kEpsilon = 0x1p-52;
  static constexpr double kMinNormal = 0x1p-1022;
  static constexpr double kMax = 0x1.fffffffffffffp1023;
  static constexpr double kInfinity = __builtin_inf();
  static constexpr double kNan = __builtin_nan("");
};

}  // namespace omf
