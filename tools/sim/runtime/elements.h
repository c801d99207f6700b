// Reads and writes one element of any tensor type, rounding as torch does on the CPU.
#pragma once

#include <acl/acl_base.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace omf_sim {

// An element on its way between two types. Integers stay integers, to keep all 64 bits.
struct Number {
  double real, imaginary;
  int64_t integer;
  bool is_integer;

  template <class T>
  T as() const {
    if constexpr (std::is_same_v<T, bool>) return real != 0 || imaginary != 0;
    if (is_integer) return static_cast<T>(integer);
    if constexpr (std::is_floating_point_v<T>) return static_cast<T>(real);
    return static_cast<T>(std::fabs(real) < 0x1p63 ? static_cast<int64_t>(real) : INT64_MIN);
  }
};

struct ElementType {
  size_t size;
  Number (*load)(const char*);
  void (*store)(char*, const Number&);
};

template <class T>
T read(const void* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(char* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

inline float from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const float magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                          : exponent == 0 ? fraction * 0x1p-24f
                                          : std::ldexp(fraction + 1024.0f, exponent - 25);
  return bits >> 15 ? -magnitude : magnitude;
}

inline uint16_t to_half(float value) {
  const int sign = std::signbit(value) << 15;
  if (std::isnan(value)) return sign | 0x7e00;
  if (std::fabs(value) >= 65520) return sign | 0x7c00;
  const int exponent = std::max(std::ilogb(value), -14);
  // The leading bit, and a carry out of the fraction, both add to the exponent field.
  const int steps = std::lrint(std::ldexp(std::fabs(value), 10 - exponent));
  return sign | (((exponent + 14) << 10) + steps);
}

inline float from_bfloat16(uint16_t bits) {
  const uint32_t wide = uint32_t{bits} << 16;
  return read<float>(&wide);
}

inline uint16_t to_bfloat16(float value) {
  const auto bits = read<uint32_t>(&value);
  return std::isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

template <class T>
constexpr ElementType kPlain = {
    sizeof(T),
    [](const char* bytes) -> Number {
      const T value = read<T>(bytes);
      if constexpr (std::is_integral_v<T>) return {double(value), 0, int64_t(value), true};
      return {double(value), 0, 0, false};
    },
    [](char* bytes, const Number& number) { write(bytes, number.as<T>()); }};

template <float (*widen)(uint16_t), uint16_t (*narrow)(float)>
constexpr ElementType kShortFloat = {
    2, [](const char* bytes) { return Number{widen(read<uint16_t>(bytes)), 0, 0, false}; },
    [](char* bytes, const Number& number) { write(bytes, narrow(number.as<float>())); }};

template <class T>
constexpr ElementType kComplex = {
    2 * sizeof(T),
    [](const char* bytes) { return Number{read<T>(bytes), read<T>(bytes + sizeof(T)), 0, false}; },
    [](char* bytes, const Number& number) {
      write(bytes, number.as<T>());
      write(bytes + sizeof(T), static_cast<T>(number.imaginary));
    }};

// Null for a type that the simulator lacks.
inline const ElementType* element_type(aclDataType type) {
  // clang-format off
  switch (type) {
    case ACL_BOOL: return &kPlain<bool>;
    case ACL_INT8: return &kPlain<int8_t>;
    case ACL_INT16: return &kPlain<int16_t>;
    case ACL_INT32: return &kPlain<int32_t>;
    case ACL_INT64: return &kPlain<int64_t>;
    case ACL_UINT8: return &kPlain<uint8_t>;
    case ACL_UINT16: return &kPlain<uint16_t>;
    case ACL_UINT32: return &kPlain<uint32_t>;
    case ACL_FLOAT16: return &kShortFloat<from_half, to_half>;
    case ACL_BF16: return &kShortFloat<from_bfloat16, to_bfloat16>;
    case ACL_FLOAT: return &kPlain<float>;
    case ACL_DOUBLE: return &kPlain<double>;
    case ACL_COMPLEX64: return &kComplex<float>;
    case ACL_COMPLEX128: return &kComplex<double>;
    default: return nullptr;
  }
  // clang-format on
}

}  // namespace omf_sim
