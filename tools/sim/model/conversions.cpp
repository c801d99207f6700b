// The values of casts. The common ones are vectorised; the rest go through an exact long double.
#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>

#include "arithmetic.h"
#include "scalar_math.h"

namespace omf_sim {
namespace {

template <class To, class From, class F>
void map(void* dst, const void* src, int64_t count, F f) {
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i)
    static_cast<To*>(dst)[i] = f(static_cast<const From*>(src)[i]);
}

// Calls `use` with the function that rounds to an integer.
template <class Use>
auto with_rounding(Rounding rounding, Use use) {
  switch (rounding) {
    case Rounding::kFloor:
      return use([](auto x) { return std::floor(x); });
    case Rounding::kCeil:
      return use([](auto x) { return std::ceil(x); });
    case Rounding::kTrunc:
      return use([](auto x) { return std::trunc(x); });
    case Rounding::kNearestAway:
      return use([](auto x) { return std::round(x); });
    case Rounding::kOdd:
      return use([](auto x) { return std::trunc(x) == x ? x : 2 * std::floor(x / 2) + 1; });
    default:
      return use([](auto x) { return std::nearbyint(x); });
  }
}

long double to_integer(Rounding rounding, long double x) {
  return with_rounding(rounding, [=](auto round) { return round(x); });
}

// Rounds to the digits of a real type. A rounding towards zero stops at its largest value.
float to_real(Type type, Rounding rounding, long double x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int digits = type == Type::kFloat ? 24 : type == Type::kHalf ? 11 : 8;
  const int top = type == Type::kHalf ? 15 : 127;
  const int unit = std::max(std::ilogb(x), 1 - top) + 1 - digits;
  const long double rounded = std::ldexp(to_integer(rounding, std::ldexp(x, -unit)), unit);
  const long double largest = std::ldexp(2 - std::ldexp(1.0L, 1 - digits), top);
  if (std::fabs(rounded) <= largest) return rounded;
  const bool inwards = rounding == Rounding::kTrunc || rounding == Rounding::kOdd ||
                       rounding == (x > 0 ? Rounding::kFloor : Rounding::kCeil);
  return std::copysign(inwards ? largest : INFINITY, x);
}

void store_value(Type type, Rounding rounding, Numerics numerics, void* lane, long double x) {
  if (is_real(type)) {
    const float value = to_real(type, rounding, x);
    if (type != Type::kFloat) return narrow_lanes(type, numerics.saturates, lane, &value, 1);
    std::memcpy(lane, &value, sizeof value);
    return;
  }
  as_integers(type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const long double whole = x == x ? to_integer(rounding, x) : 0;
    *static_cast<T*>(lane) = numerics.wraps_integers && std::isfinite(whole)
                                 ? T(__int128(std::fmod(whole, 0x1p64L)))
                                 : T(std::clamp<long double>(whole, Limits::min(), Limits::max()));
  });
}

}  // namespace

OMF_SIM_VECTORISED void widen_lanes(Type type, float* dst, const void* src, int64_t count) {
  if (type == Type::kHalf) {
    map<float, uint16_t>(dst, src, count, [](uint16_t x) { return half_to_float(x); });
  } else {
    map<float, uint16_t>(dst, src, count, [](uint16_t x) { return bfloat_to_float(x); });
  }
}

OMF_SIM_VECTORISED void narrow_lanes(Type type, bool saturates, void* dst, const float* src,
                                     int64_t count) {
  const auto run = [&](auto saturating) {
    constexpr bool kSaturates = decltype(saturating)::value;
    if (type == Type::kHalf) {
      map<uint16_t, float>(dst, src, count, [](float x) { return float_to_half(x, kSaturates); });
    } else {
      map<uint16_t, float>(dst, src, count, [](float x) { return float_to_bfloat(x, kSaturates); });
    }
  };
  saturates ? run(std::true_type()) : run(std::false_type());
}

OMF_SIM_WIDELY_VECTORISED static bool convert_quickly(const Instruction& instruction,
                                                      Numerics numerics, void* dst, const void* src,
                                                      int64_t count) {
  const Type to = instruction.type, from = instruction.source_type;
  const bool nearest = instruction.rounding <= Rounding::kNearestEven;
  if (from == Type::kU8 && to == Type::kHalf) {
    map<uint16_t, uint8_t>(dst, src, count, [](uint8_t x) { return float_to_half(x, false); });
  } else if (from == Type::kI32 && to == Type::kFloat && nearest) {
    map<float, int32_t>(dst, src, count, [](int32_t x) { return float(x); });
  } else if (from != Type::kFloat && is_real(from) && to == Type::kFloat) {
    widen_lanes(from, static_cast<float*>(dst), src, count);
  } else if (from == Type::kFloat && to != Type::kFloat && is_real(to) && nearest) {
    narrow_lanes(to, numerics.saturates, dst, static_cast<const float*>(src), count);
  } else if (from == Type::kFloat &&
             (to == Type::kFloat || (to == Type::kI32 && !numerics.wraps_integers))) {
    // Adding +0 turns -0 into +0, as the 910B does; adding -0 changes nothing.
    const float zero = numerics.arch == 2201 ? 0.0f : -0.0f;
    with_rounding(instruction.rounding, [&](auto round) {
      map<float, float>(dst, src, count, [=](float x) { return round(x) + zero; });
    });
    if (to == Type::kFloat) return true;
    map<int32_t, float>(dst, dst, count, [](float x) {
      return x != x ? 0 : int32_t(std::clamp<double>(x, INT32_MIN, INT32_MAX));
    });
  } else {
    return false;
  }
  return true;
}

void convert(const Instruction& instruction, Numerics numerics, void* dst, const void* src,
             int64_t count) {
  if (convert_quickly(instruction, numerics, dst, src, count)) return;
  const Type to = instruction.type, from = instruction.source_type;
  for (int64_t i = 0; i < count; ++i) {
    long double x = value_of(from, static_cast<const char*>(src) + i * width_of(from));
    if (to == from) x = to_integer(instruction.rounding, x);
    if (from == Type::kI32 && to == Type::kHalf) x *= half_to_float(instruction.scalar);
    store_value(to, instruction.rounding, numerics, static_cast<char*>(dst) + i * width_of(to), x);
  }
}

long double value_of(Type type, const void* lane) {
  uint64_t bits = 0;
  std::memcpy(&bits, lane, width_of(type));
  if (is_real(type)) return type == Type::kFloat ? from_bits(bits) : widen(type, bits);
  return as_integers(type, [=]<class T>(T) -> long double { return T(bits); });
}

bool is_same_value(Type type, const void* a, const void* b) {
  const long double x = value_of(type, a), y = value_of(type, b);
  return x == y || (x != x && y != y);
}

void count_up(Type type, void* dst, uint64_t first, int64_t offset, int64_t count) {
  const int width = width_of(type);
  for (int64_t i = 0; i < count; ++i) {
    uint64_t bits = first + offset + i;
    if (type == Type::kFloat) bits = to_bits(from_bits(first) + (offset + i));
    if (type == Type::kHalf) bits = float_to_half(half_to_float(first) + (offset + i), false);
    std::memcpy(static_cast<char*>(dst) + i * width, &bits, width);
  }
}

uint16_t narrow(Type type, float value) {
  return type == Type::kHalf ? float_to_half(value, false) : float_to_bfloat(value, false);
}

float widen(Type type, uint16_t bits) {
  return type == Type::kHalf ? half_to_float(bits) : bfloat_to_float(bits);
}

}  // namespace omf_sim
