#include "arithmetic.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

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
    const auto [to, a, b, constant, n] = *this;
#pragma GCC ivdep
    for (int64_t i = 0; i < n; ++i) to[i] = f(a[i]);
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
};

// Correctly rounded, then perturbed and flushed as asked.
template <bool Perturbs>
void approximate(Op op, const Operands<float>& operands, bool flushes, bool coarse) {
  const float least = flushes ? FLT_MIN : 0;
  const auto flush = [=](float x) {
    return std::fabs(x) < least ? from_bits(to_bits(x) & kSign) : x;
  };
  const auto finish = [=](float rounded, float error, float a, float b) {
    return Perturbs ? perturb(flush(rounded), error, a, b) : flush(rounded);
  };
  // The 910B's Reciprocal and Rsqrt miss a tolerance of 1e-4, so perturbed they keep 12 bits.
  const auto estimate = [=](double exact, float a) {
    const float rounded = exact;
    if (Perturbs && coarse && std::isnormal(rounded)) return from_bits(to_bits(rounded) & ~0xfffu);
    return finish(rounded, rounded != exact, a, 0);
  };
  switch (op) {
    case Op::kReciprocal:
      return operands.unary([=](float a) { return estimate(1.0 / flush(a), a); });
    case Op::kRsqrt:
      return operands.unary([=](float a) { return estimate(1 / std::sqrt(double(flush(a))), a); });
    case Op::kExpSub:
      return operands.binary(
          [=](float a, float b) { return finish(exponential(a - b), a - b, a - b, 0); });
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
    case Op::kLog2:
    case Op::kLog10:
      return operands.unary([=](float a) {
        using std::numbers::log10e, std::numbers::log2e;
        return finish(logarithm(flush(a)) * (op == Op::kLog2 ? log2e : log10e), a - 1, a, 0);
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
    case Op::kNeg:
      return operands.unary([](float a) { return -a; });
    case Op::kRelu:
      return operands.unary([](float a) { return maximum(a, 0); });
    case Op::kLeakyRelu:
      return operands.binary([](float a, float slope) { return std::signbit(a) ? a * slope : a; });
    case Op::kAddRelu:
      return operands.binary([](float a, float b) { return maximum(a + b, 0); });
    case Op::kSubRelu:
      return operands.binary([](float a, float b) { return maximum(a - b, 0); });
    case Op::kAbsSub:
      return operands.binary([](float a, float b) { return std::fabs(a - b); });
    case Op::kMulAddRelu:
      return operands.ternary([=](float a, float b, float d) {
        return maximum(fuses ? std::fma(d, a, b) : d * a + b, 0);
      });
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
      if (numerics.perturbs && !instruction.is_exact)
        return approximate<true>(instruction.op, operands, flushes, numerics.arch == 2201);
      return approximate<false>(instruction.op, operands, flushes, numerics.arch == 2201);
  }
}

// Results wrap around.
template <class T>
void compute_integer(Op op, const Operands<T>& operands) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  constexpr Bits kWidth = 8 * sizeof(T);
  const auto relu = [](T a) { return std::max(a, T()); };
  switch (op) {
    case Op::kAdd:
      return operands.binary([](Bits a, Bits b) { return a + b; });
    case Op::kSub:
      return operands.binary([](Bits a, Bits b) { return a - b; });
    case Op::kMul:
      return operands.binary([](Bits a, Bits b) { return a * b; });
    case Op::kDiv:  // what a zero divisor gives is not documented
      return operands.binary([](__int128 a, __int128 b) { return b ? a / b : -1; });
    case Op::kMax:
      return operands.binary([](T a, T b) { return a > b ? a : b; });
    case Op::kMin:
      return operands.binary([](T a, T b) { return a < b ? a : b; });
    case Op::kAbs:
      return operands.unary([](T a) { return a > 0 ? Bits(a) : -Bits(a); });
    case Op::kNeg:
      return operands.unary([](Bits a) { return -a; });
    case Op::kRelu:
      return operands.unary(relu);
    case Op::kAddRelu:
      return operands.binary([=](Bits a, Bits b) { return relu(a + b); });
    case Op::kSubRelu:
      return operands.binary([=](Bits a, Bits b) { return relu(a - b); });
    case Op::kFusedMulAdd:
      return operands.ternary([](Bits a, Bits b, Bits d) { return d * a + b; });
    case Op::kMulAddRelu:
      return operands.ternary([=](Bits a, Bits b, Bits d) { return relu(d * a + b); });
    case Op::kMulAddDst:
      return operands.ternary([](Bits a, Bits b, Bits d) { return a * b + d; });
    case Op::kAnd:
      return operands.binary([](T a, T b) { return a & b; });
    case Op::kOr:
      return operands.binary([](T a, T b) { return a | b; });
    case Op::kXor:
      return operands.binary([](T a, T b) { return a ^ b; });
    case Op::kNot:
      return operands.unary([](T a) { return ~a; });
    case Op::kShiftLeft:
      return operands.binary([](Bits a, Bits shift) { return shift < kWidth ? a << shift : 0; });
    case Op::kShiftRight:
      return operands.binary(
          [](T a, Bits shift) { return shift < kWidth ? a >> shift : a >> (kWidth - 1) >> 1; });
    default:
      return operands.unary([](T a) { return a; });
  }
}

// For sources in half precision. A float has over twice a half's digits, so rounding twice gives
// what rounding once would.
void compute_narrow(const Instruction& instruction, Numerics numerics, void* dst,
                    const uint16_t* src0, const uint16_t* src1, int64_t count) {
  const Type type = instruction.source_type;
  const bool saturates = numerics.saturates && type == Type::kHalf;
  const float scalar = widen(type, instruction.scalar);
  float a[kChunk], b[kChunk], d[kChunk];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t n = std::min(kChunk, count - at);
    widen_lanes(type, a, src0 + at, n);
    if (src1) widen_lanes(type, b, src1 + at, n);
    if (instruction.type == Type::kFloat) {
      compute_float(instruction, numerics,
                    {static_cast<float*>(dst) + at, a, src1 ? b : nullptr, scalar, n});
      continue;
    }
    uint16_t* narrow = static_cast<uint16_t*>(dst) + at;
    if (reads_dst(instruction.op)) widen_lanes(type, d, narrow, n);
    compute_float(instruction, numerics, {d, a, src1 ? b : nullptr, scalar, n});
    narrow_lanes(type, saturates, narrow, d, n);
  }
}

}  // namespace

OMF_SIM_VECTORISED void fill(void* dst, int width, uint64_t bits, int64_t count) {
  as_words(width, [=]<class T>(T) { std::fill_n(static_cast<T*>(dst), count, T(bits)); });
}

OMF_SIM_VECTORISED void compute(const Instruction& instruction, Numerics numerics, void* dst,
                                const void* src0, const void* src1, int64_t count) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  if (op == Op::kCast) return convert(instruction, numerics, dst, src0, count);
  if (op == Op::kDuplicate) return fill(dst, width_of(type), instruction.scalar, count);
  const auto on_integers = [&]<class T>(T) {
    compute_integer<T>(op, {static_cast<T*>(dst), static_cast<const T*>(src0),
                            static_cast<const T*>(src1), T(instruction.scalar), count});
  };
  if (!is_real(type) || is_bitwise(op)) {
    return as_integers(!is_real(type)         ? type
                       : type == Type::kFloat ? Type::kU32
                                              : Type::kU16,
                       on_integers);
  }
  if (instruction.source_type == Type::kFloat) {
    return compute_float(instruction, numerics,
                         {static_cast<float*>(dst), static_cast<const float*>(src0),
                          static_cast<const float*>(src1), from_bits(instruction.scalar), count});
  }
  compute_narrow(instruction, numerics, dst, static_cast<const uint16_t*>(src0),
                 static_cast<const uint16_t*>(src1), count);
}

void reduce_tree(Op op, Type type, Numerics numerics, void* values, int64_t count) {
  as_words(width_of(type), [&]<class T>(T) {
    T *level = static_cast<T*>(values), even[kChunk], odd[kChunk];
    for (; count > 1; count = (count + 1) / 2) {
      for (int64_t at = 0; at < count / 2; at += kChunk) {
        const int64_t pairs = std::min(kChunk, count / 2 - at);
        for (int64_t i = 0; i < pairs; ++i) {
          even[i] = level[2 * (at + i)];
          odd[i] = level[2 * (at + i) + 1];
        }
        compute({"", op, type, type}, numerics, level + at, even, odd, pairs);
      }
      if (count % 2) level[count / 2] = level[count - 1];
    }
  });
}

}  // namespace omf_sim
