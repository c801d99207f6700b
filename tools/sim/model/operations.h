// What each operation computes, as loops that compile into their caller for its count of lanes.
#pragma once

#include <algorithm>
#include <type_traits>

#include "arithmetic.h"
#include "scalar_math.h"

namespace omf_sim {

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

inline void compute_real(const Instruction& instruction, Numerics numerics,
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

// Calls `run` with the function that tests the relation.
template <class T, class Run>
void with_relation(Relation relation, int arch, Run run) {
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

}  // namespace omf_sim
