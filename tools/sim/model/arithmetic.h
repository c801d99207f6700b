// The values that vector calls produce, over plain arrays and with no checks.
#pragma once

#include "omf_sim/model.h"

#if defined(__x86_64__) && __GNUC__ >= 12
#define OMF_SIM_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
// A register is too short for a loop to hide much, so there the widest vectors are worth their
// build.
#define OMF_SIM_WIDELY_VECTORISED \
  [[gnu::target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define OMF_SIM_VECTORISED
#define OMF_SIM_WIDELY_VECTORISED
#endif

namespace omf_sim {

constexpr int width_of(Type type) {
  return type < Type::kI16 ? 1 : type < Type::kI32 ? 2 : type < Type::kI64 ? 4 : 8;
}
constexpr bool is_real(Type type) {
  return type == Type::kHalf || type == Type::kBfloat || type == Type::kFloat;
}
constexpr bool reads_dst(Op op) {
  return op == Op::kFusedMulAdd || op == Op::kMulAddDst || op == Op::kMulAddRelu;
}
constexpr bool is_bitwise(Op op) { return (op >= Op::kAnd && op <= Op::kNot) || op == Op::kMove; }
// Those that the chip need not round correctly.
constexpr bool is_approximate(Op op) {
  return op == Op::kDiv || (op >= Op::kSqrt && op <= Op::kExp) || op == Op::kExpSub;
}

// Calls `f` with a zero of the C++ type that holds the lanes of an integer `type`.
template <class F>
auto as_integers(Type type, F f) {
  switch (type) {
      // clang-format off
    case Type::kI8: return f(int8_t());
    case Type::kU8: return f(uint8_t());
    case Type::kI16: return f(int16_t());
    case Type::kU16: return f(uint16_t());
    case Type::kI32: return f(int32_t());
    case Type::kU32: return f(uint32_t());
    case Type::kI64: return f(int64_t());
    default: return f(uint64_t());
      // clang-format on
  }
}
// The same for any lanes of `width` bytes, as their bits.
template <class F>
void as_words(int width, F f) {
  width == 4   ? f(uint32_t())
  : width == 2 ? f(uint16_t())
  : width == 1 ? f(uint8_t())
               : f(uint64_t());
}
inline int64_t integer_of(Type type, uint64_t bits) {
  return as_integers(type, [=](auto zero) -> int64_t { return decltype(zero)(bits); });
}

struct Numerics {
  int arch;
  bool perturbs;
  bool saturates;               // results and casts in half precision
  bool wraps_integers = false;  // casts to them keep the low bits, and do not saturate
};

// `dst` may be a source, but may not overlap one otherwise. A null `src1` stands for the scalar.
void compute(const Instruction& instruction, Numerics numerics, void* dst, const void* src0,
             const void* src1, int64_t count);
// Combines neighbours, then neighbouring results, and so on, into values[0].
void reduce_tree(Op op, Type type, Numerics numerics, void* values, int64_t count);
void fill(void* dst, int width, uint64_t bits, int64_t count);

// In conversions.cpp. A real type cast to itself is rounded to an integer; int32 to half is first
// multiplied by the instruction's scalar.
void convert(const Instruction& instruction, Numerics numerics, void* dst, const void* src,
             int64_t count);
void widen_lanes(Type type, float* dst, const void* src, int64_t count);
void narrow_lanes(Type type, bool saturates, void* dst, const float* src, int64_t count);
// Exact, for every type.
long double value_of(Type type, const void* lane);
// With one NaN equal to another.
bool is_same_value(Type type, const void* a, const void* b);
// `first` plus `offset`, plus one more in each lane.
void count_up(Type type, void* dst, uint64_t first, int64_t offset, int64_t count);

// In comparisons.cpp. A comparison's `count` is a multiple of 32.
void compare_lanes(Type type, Relation relation, int arch, uint8_t* dst, const void* src0,
                   const void* src1, uint64_t scalar, int64_t count);
void select_lanes(int width, void* dst, const uint8_t* mask, const void* src0, const void* src1,
                  uint64_t scalar, int64_t count);

}  // namespace omf_sim
