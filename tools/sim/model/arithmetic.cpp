#include "arithmetic.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "core.h"
#include "scalar_math.h"

namespace omf_sim {
namespace {

constexpr int64_t kChunk = 512;

template <class T>
struct Operands {
  T* dst;
  const T *src0, *src1;
  T scalar;
  int64_t count;

  template <class F>
  void unary(F f) const {
    map(dst, src0, count, f);
  }

  // `f` also gets dst's old value.
  template <class F>
  void ternary(F f) const {
    const auto [to, a, b, constant, n] = *this;
    if (b) {
#pragma GCC ivdep
      for (int64_t i = 0; i < n; ++i) to[i] = f(a[i], b[i], to[i]);
    } else {
#pragma GCC ivdep
      for (int64_t i = 0; i < n; ++i) to[i] = f(a[i], constant, to[i]);
    }
  }

  template <class F>
  void binary(F f) const {
    ternary([=](T a, T b, T) { return f(a, b); });
  }

  template <class From, class F>
  static void map(T* to, const From* from, int64_t n, F f) {
#pragma GCC ivdep
    for (int64_t i = 0; i < n; ++i) to[i] = f(from[i]);
  }
};

template <class To, class From, class F>
void convert(void* dst, const void* src, int64_t count, F f) {
  Operands<To>::map(static_cast<To*>(dst), static_cast<const From*>(src), count, f);
}

// Div, Sqrt, Ln and Exp: correctly rounded, then perturbed and flushed as asked.
template <bool Perturbs>
void approximate(Op op, const Operands<float>& operands, bool flushes) {
  const float least = flushes ? FLT_MIN : 0;
  const auto flush = [=](float x) {
    return std::fabs(x) < least ? from_bits(to_bits(x) & kSign) : x;
  };
  const auto finish = [=](float rounded, float error, float a, float b) {
    return Perturbs ? perturb(flush(rounded), error, a, b) : flush(rounded);
  };
  switch (op) {
    case Op::kDiv:
      return operands.binary([=](float a, float b) {
        const float quotient = flush(a) / flush(b);
        return finish(quotient, std::fma(quotient, b, -a), a, b);
      });
    case Op::kSqrt:
      return operands.unary([=](float a) {
        const float root = std::sqrt(flush(a));
        return finish(root, std::fma(root, root, -a), a, 0);
      });
    case Op::kLn:
      return operands.unary([=](float a) { return finish(logarithm(flush(a)), a - 1, a, 0); });
    default:
      return operands.unary([=](float a) { return finish(exponential(a), flush(a), a, 0); });
  }
}

OMF_SIM_VECTORISED void compute_float(const Instruction& instruction, Numerics numerics,
                                      const Operands<float>& operands) {
  const bool fuses = !numerics.perturbs;
  switch (instruction.op) {
    case Op::kAdd:
      return operands.binary([](float a, float b) { return a + b; });
    case Op::kSub:
      return operands.binary([](float a, float b) { return a - b; });
    case Op::kMul:
      return operands.binary([](float a, float b) { return a * b; });
    case Op::kMax:
      return operands.binary([](float a, float b) { return maximum(a, b); });
    case Op::kMin:
      return operands.binary([](float a, float b) { return minimum(a, b); });
    case Op::kAbs:
      return operands.unary([](float a) { return std::fabs(a); });
    case Op::kFusedMulAdd:
      if (fuses)
        return operands.ternary([](float a, float b, float d) { return std::fma(d, a, b); });
      return operands.ternary([](float a, float b, float d) { return d * a + b; });
    case Op::kMulAddDst:
      if (fuses)
        return operands.ternary([](float a, float b, float d) { return std::fma(a, b, d); });
      return operands.ternary([](float a, float b, float d) { return a * b + d; });
    default:
      const bool flushes = numerics.arch == 3510 && !instruction.keeps_subnormals;
      if (numerics.perturbs) return approximate<true>(instruction.op, operands, flushes);
      return approximate<false>(instruction.op, operands, flushes);
  }
}

template <class T>
void compute_integer(const Instruction& instruction, void* dst, const void* src0, const void* src1,
                     int64_t count) {
  const Operands<T> operands{static_cast<T*>(dst), static_cast<const T*>(src0),
                             static_cast<const T*>(src1), T(instruction.scalar), count};
  const uint32_t shift = instruction.scalar;
  switch (instruction.op) {
    case Op::kAdd:
      return operands.binary([](uint32_t a, uint32_t b) { return a + b; });
    case Op::kSub:
      return operands.binary([](uint32_t a, uint32_t b) { return a - b; });
    case Op::kMul:
      return operands.binary([](uint32_t a, uint32_t b) { return a * b; });
    case Op::kMax:
      return operands.binary([](T a, T b) { return a > b ? a : b; });
    case Op::kMin:
      return operands.binary([](T a, T b) { return a < b ? a : b; });
    case Op::kAnd:
      return operands.binary([](T a, T b) { return a & b; });
    case Op::kOr:
      return operands.binary([](T a, T b) { return a | b; });
    case Op::kNot:
      return operands.unary([](T a) { return ~a; });
    default:  // in two steps, because a shift may be by the whole width
      const int first = shift / 2, second = shift - first;
      if (instruction.op == Op::kShiftRight) {
        return operands.unary([=](T a) { return a >> first >> second; });
      }
      return operands.unary([=](uint32_t a) { return a << first << second; });
  }
}

OMF_SIM_VECTORISED void widen_lanes(Type type, void* dst, const void* src, int64_t count) {
  if (type == Type::kHalf) {
    convert<float, uint16_t>(dst, src, count, [](uint16_t x) { return half_to_float(x); });
  } else {
    convert<float, uint16_t>(dst, src, count, [](uint16_t x) { return bfloat_to_float(x); });
  }
}

OMF_SIM_VECTORISED void narrow_lanes(Type type, bool saturates, void* dst, const void* src,
                                     int64_t count) {
  const auto run = [&](auto saturating) {
    constexpr bool kSaturates = decltype(saturating)::value;
    if (type == Type::kHalf) {
      convert<uint16_t, float>(dst, src, count,
                               [](float x) { return float_to_half(x, kSaturates); });
    } else {
      convert<uint16_t, float>(dst, src, count,
                               [](float x) { return float_to_bfloat(x, kSaturates); });
    }
  };
  saturates ? run(std::true_type()) : run(std::false_type());
}

// A float has over twice a half's digits, so rounding twice gives what rounding once would.
void compute_narrow(const Instruction& instruction, Numerics numerics, uint16_t* dst,
                    const uint16_t* src0, const uint16_t* src1, int64_t count) {
  const Type type = instruction.type;
  const bool saturates = numerics.saturates && type == Type::kHalf;
  const float scalar = widen(type, instruction.scalar);
  float a[kChunk], b[kChunk];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t n = std::min(kChunk, count - at);
    widen_lanes(type, a, src0 + at, n);
    if (src1) widen_lanes(type, b, src1 + at, n);
    compute_float(instruction, numerics, {a, a, src1 ? b : nullptr, scalar, n});
    narrow_lanes(type, saturates, dst + at, a, n);
  }
}

void round_lanes(Rounding rounding, void* dst, const void* src, int64_t count, float zero) {
  const auto run = [&](auto f) {
    convert<float, float>(dst, src, count, [=](float x) { return f(x) + zero; });
  };
  switch (rounding) {
    case Rounding::kFloor:
      return run([](float x) { return std::floor(x); });
    case Rounding::kCeil:
      return run([](float x) { return std::ceil(x); });
    case Rounding::kTrunc:
      return run([](float x) { return std::trunc(x); });
    case Rounding::kNearestAway:
      return run([](float x) { return std::round(x); });
    default:
      return run([](float x) { return std::nearbyint(x); });
  }
}

void cast(const Instruction& instruction, Numerics numerics, void* dst, const void* src,
          int64_t count) {
  const Type to = instruction.type, from = instruction.source_type;
  if (from == Type::kU8) {
    convert<uint16_t, uint8_t>(dst, src, count, [](uint8_t x) { return float_to_half(x, false); });
  } else if (from == Type::kI32) {
    convert<float, int32_t>(dst, src, count, [](int32_t x) { return float(x); });
  } else if (from != Type::kFloat) {
    widen_lanes(from, dst, src, count);
  } else if (width_of(to) == 2) {
    narrow_lanes(to, numerics.saturates, dst, src, count);
  } else {
    // Adding +0 turns -0 into +0, as the 910B does; adding -0 changes nothing.
    round_lanes(instruction.rounding, dst, src, count, numerics.arch == 2201 ? 0.0f : -0.0f);
    if (to == Type::kFloat) return;
    convert<int32_t, float>(dst, dst, count, [](float x) {
      return x != x ? 0 : int32_t(std::clamp<double>(x, INT32_MIN, INT32_MAX));
    });
  }
}

void count_up(const Instruction& instruction, void* dst, int64_t count) {
  const uint32_t first = instruction.scalar;
  for (int64_t i = 0; i < count; ++i) {
    uint32_t bits = first + i;
    if (instruction.type == Type::kFloat) bits = to_bits(from_bits(first) + i);
    if (instruction.type == Type::kHalf) bits = float_to_half(half_to_float(first) + i, false);
    const int width = width_of(instruction.type);
    std::memcpy(static_cast<char*>(dst) + i * width, &bits, width);
  }
}

template <class T, class F>
void pack_bits(uint8_t* dst, const T* a, const T* b, T scalar, int64_t count, F holds) {
  for (int64_t at = 0; at < count; at += 32) {
    uint32_t word = 0;
    if (b) {
#pragma GCC unroll 1
      for (int i = 0; i < 32; ++i) word |= uint32_t(holds(a[at + i], b[at + i])) << i;
    } else {
#pragma GCC unroll 1
      for (int i = 0; i < 32; ++i) word |= uint32_t(holds(a[at + i], scalar)) << i;
    }
    std::memcpy(dst + at / 8, &word, sizeof word);
  }
}

template <class T>
void compare_as(Relation relation, int arch, uint8_t* dst, const void* src0, const void* src1,
                T scalar, int64_t count) {
  const auto run = [&](auto holds) {
    pack_bits(dst, static_cast<const T*>(src0), static_cast<const T*>(src1), scalar, count, holds);
  };
  switch (relation) {
    case Relation::kLess:
      return run([](T a, T b) { return a < b; });
    case Relation::kGreater:
      return run([](T a, T b) { return a > b; });
    case Relation::kEqual:
      return run([](T a, T b) { return a == b; });
    case Relation::kLessEqual:
      return run([](T a, T b) { return a <= b; });
    case Relation::kGreaterEqual:
      return run([](T a, T b) { return a >= b; });
    case Relation::kNotEqual:  // on the 910B a NaN is not unequal to anything
      if (arch == 2201) return run([](T a, T b) { return (a < b) | (a > b); });
      return run([](T a, T b) { return a != b; });
  }
}

template <class T>
void select_as(T* dst, const uint8_t* mask, const T* a, const T* b, T scalar, int64_t count) {
  const auto run = [&](auto otherwise) {
    for (int64_t at = 0; at < count; at += 32) {
      uint32_t word;  // the mask's last block is whole, so this stays within its buffer
      std::memcpy(&word, mask + at / 8, sizeof word);
      const int n = std::min<int64_t>(32, count - at);
#pragma GCC ivdep
      for (int i = 0; i < n; ++i) {
        const T first = a[at + i], second = otherwise(at + i);
        dst[at + i] = word >> i & 1 ? first : second;
      }
    }
  };
  b ? run([=](int64_t i) { return b[i]; }) : run([=](int64_t) { return scalar; });
}

}  // namespace

OMF_SIM_VECTORISED void fill(void* dst, int width, uint32_t bits, int64_t count) {
  if (width == 2) {
    std::fill_n(static_cast<uint16_t*>(dst), count, bits);
  } else {
    std::fill_n(static_cast<uint32_t*>(dst), count, bits);
  }
}

OMF_SIM_VECTORISED void compute(const Instruction& instruction, Numerics numerics, void* dst,
                                const void* src0, const void* src1, int64_t count) {
  const Type type = instruction.type;
  if (instruction.op == Op::kCast) return cast(instruction, numerics, dst, src0, count);
  if (instruction.op == Op::kIndex) return count_up(instruction, dst, count);
  if (instruction.op == Op::kDuplicate) return fill(dst, width_of(type), instruction.scalar, count);
  switch (type) {
    case Type::kFloat:
      return compute_float(instruction, numerics,
                           {static_cast<float*>(dst), static_cast<const float*>(src0),
                            static_cast<const float*>(src1), from_bits(instruction.scalar), count});
    case Type::kI16:
      return compute_integer<int16_t>(instruction, dst, src0, src1, count);
    case Type::kU16:
      return compute_integer<uint16_t>(instruction, dst, src0, src1, count);
    case Type::kI32:
      return compute_integer<int32_t>(instruction, dst, src0, src1, count);
    case Type::kU32:
      return compute_integer<uint32_t>(instruction, dst, src0, src1, count);
    default:
      return compute_narrow(instruction, numerics, static_cast<uint16_t*>(dst),
                            static_cast<const uint16_t*>(src0), static_cast<const uint16_t*>(src1),
                            count);
  }
}

OMF_SIM_VECTORISED void compare_lanes(Type type, Relation relation, int arch, uint8_t* dst,
                                      const void* src0, const void* src1, uint32_t scalar,
                                      int64_t count) {
  if (type == Type::kI32)
    return compare_as<int32_t>(relation, arch, dst, src0, src1, scalar, count);
  if (type == Type::kFloat)
    return compare_as(relation, arch, dst, src0, src1, from_bits(scalar), count);
  float a[kChunk], b[kChunk];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t n = std::min(kChunk, count - at);
    widen_lanes(type, a, static_cast<const uint16_t*>(src0) + at, n);
    if (src1) widen_lanes(type, b, static_cast<const uint16_t*>(src1) + at, n);
    compare_as(relation, arch, dst + at / 8, a, src1 ? b : nullptr, half_to_float(scalar), n);
  }
}

OMF_SIM_VECTORISED void select_lanes(int width, void* dst, const uint8_t* mask, const void* src0,
                                     const void* src1, uint32_t scalar, int64_t count) {
  const auto run = [&]<class T>(T constant) {
    select_as(static_cast<T*>(dst), mask, static_cast<const T*>(src0), static_cast<const T*>(src1),
              constant, count);
  };
  width == 2 ? run(uint16_t(scalar)) : run(scalar);
}

void reduce_tree(Op op, Type type, Numerics numerics, void* values, int64_t count) {
  const auto run = [&]<class T>(T* level) {
    T even[kChunk], odd[kChunk];
    for (; count > 1; count = ceil_div(count, 2)) {
      const int64_t pairs = count / 2;
      for (int64_t i = 0; i < pairs; ++i) {
        even[i] = level[2 * i];
        odd[i] = level[2 * i + 1];
      }
      compute({"", op, type, type}, numerics, level, even, odd, pairs);
      if (count % 2) level[pairs] = level[count - 1];
    }
  };
  type == Type::kHalf ? run(static_cast<uint16_t*>(values)) : run(static_cast<uint32_t*>(values));
}

uint16_t narrow(Type type, float value) {
  return type == Type::kHalf ? float_to_half(value, false) : float_to_bfloat(value, false);
}

float widen(Type type, uint16_t bits) {
  return type == Type::kHalf ? half_to_float(bits) : bfloat_to_float(bits);
}

}  // namespace omf_sim
