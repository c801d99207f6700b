// The vector calls that work lane by lane, each in count form and in mask/repeat/stride form.
#pragma once

#include "omf_sim/tensor.h"

namespace omf_sim {

// Either of the vendor's two mask parameters.
struct Mask : Lanes {
  __aicore__ Mask(uint64_t count) : Lanes{count, nullptr} {}
  __aicore__ Mask(uint64_t bits[]) : Lanes{0, bits} {}
};

// The vendor's uint8_t would wrap silently; the model sees the whole value and refuses it.
using RepeatCount = int64_t;

template <class T>
constexpr bool kArithmetic =
    kReal<T> || kOneOf<T, int16_t, int32_t> || (kIs3510 && kSame<T, bfloat16_t>);
template <class T>
constexpr bool kBitwise = kOneOf<T, int16_t, uint16_t> || (kIs3510 && kOneOf<T, int32_t, uint32_t>);
template <class T>
constexpr bool kShiftable = kOneOf<T, int16_t, uint16_t, int32_t, uint32_t>;
template <class T>
constexpr bool kFloat = kSame<T, float>;
template <class To, class From>
constexpr bool kCastable = (kFloat<To> && kOneOf<From, half, bfloat16_t, float, int32_t>) ||
                           (kFloat<From> && kOneOf<To, half, bfloat16_t, int32_t>) ||
                           (kSame<To, half> && kSame<From, uint8_t>);

template <class T>
__aicore__ inline Instruction instruction(const char* call, Op op, uint32_t scalar = 0,
                                          bool keeps_subnormals = false) {
  return {call, op, kTypeOf<T>, kTypeOf<T>, scalar, Rounding::kNone, keeps_subnormals};
}

}  // namespace omf_sim

namespace AscendC {

enum class RoundMode : uint8_t {  // in omf_sim::Rounding's order
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD
};

struct UnaryRepeatParams {
  __aicore__ UnaryRepeatParams() {}
  __aicore__ UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
      : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}

  uint16_t dstBlkStride = 1, srcBlkStride = 1;
  uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
  __aicore__ BinaryRepeatParams() {}
  __aicore__ BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep,
                                uint8_t src0Rep, uint8_t src1Rep)
      : dstBlkStride(dstBlk),
        src0BlkStride(src0Blk),
        src1BlkStride(src1Blk),
        dstRepStride(dstRep),
        src0RepStride(src0Rep),
        src1RepStride(src1Rep) {}

  uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
  uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

}  // namespace AscendC

namespace omf_sim {

__aicore__ inline Repeats repeats(Lanes lanes, int64_t count, const AscendC::UnaryRepeatParams& p) {
  return {lanes, count, {p.dstBlkStride, p.dstRepStride}, {p.srcBlkStride, p.srcRepStride}, {}};
}

__aicore__ inline Repeats repeats(Lanes lanes, int64_t count,
                                  const AscendC::BinaryRepeatParams& p) {
  return {lanes,
          count,
          {p.dstBlkStride, p.dstRepStride},
          {p.src0BlkStride, p.src0RepStride},
          {p.src1BlkStride, p.src1RepStride}};
}

}  // namespace omf_sim

namespace AscendC {

// An operand shape is a parameter list, the sources that it passes on, and its scalar.
#define OMF_SIM_UNARY_PARAMETERS const LocalTensor<T>& src
#define OMF_SIM_UNARY_SOURCES &src.view_, nullptr
#define OMF_SIM_UNARY_SCALAR 0
#define OMF_SIM_UNARY_STRIDES UnaryRepeatParams
#define OMF_SIM_BINARY_PARAMETERS const LocalTensor<T>&src0, const LocalTensor<T>&src1
#define OMF_SIM_BINARY_SOURCES &src0.view_, &src1.view_
#define OMF_SIM_BINARY_SCALAR 0
#define OMF_SIM_BINARY_STRIDES BinaryRepeatParams
#define OMF_SIM_SCALAR_PARAMETERS const LocalTensor<T>&src, const T &scalarValue
#define OMF_SIM_SCALAR_SOURCES &src.view_, nullptr
#define OMF_SIM_SCALAR_SCALAR omf_sim::bits_of(scalarValue)
#define OMF_SIM_SCALAR_STRIDES UnaryRepeatParams

#define OMF_SIM_REPEAT_FORM(Name, op, types, SHAPE)                                           \
  template <typename T>                                                                       \
  __aicore__ inline void Name(const LocalTensor<T>& dst, OMF_SIM_##SHAPE##_PARAMETERS,        \
                              omf_sim::Mask mask, omf_sim::RepeatCount repeatTime,            \
                              const OMF_SIM_##SHAPE##_STRIDES& repeatParams) {                \
    OMF_SIM_TYPES(Name, omf_sim::types<T>);                                                   \
    omf_sim::elementwise(                                                                     \
        omf_sim::instruction<T>(#Name, omf_sim::Op::op, OMF_SIM_##SHAPE##_SCALAR), dst.view_, \
        OMF_SIM_##SHAPE##_SOURCES, omf_sim::repeats(mask, repeatTime, repeatParams));         \
  }

#define OMF_SIM_CALL(Name, op, types, SHAPE)                                                  \
  OMF_SIM_REPEAT_FORM(Name, op, types, SHAPE)                                                 \
  template <typename T>                                                                       \
  __aicore__ inline void Name(const LocalTensor<T>& dst, OMF_SIM_##SHAPE##_PARAMETERS,        \
                              const int32_t& count) {                                         \
    OMF_SIM_TYPES(Name, omf_sim::types<T>);                                                   \
    omf_sim::elementwise(                                                                     \
        omf_sim::instruction<T>(#Name, omf_sim::Op::op, OMF_SIM_##SHAPE##_SCALAR), dst.view_, \
        OMF_SIM_##SHAPE##_SOURCES, count);                                                    \
  }

#if __NPU_ARCH__ == 3510
// These flush subnormals, unless a configuration asks for the software that keeps them.
#define OMF_SIM_FLUSHING_CALL(Name, NAME, SHAPE)                                         \
  enum class Name##Algo{INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE};   \
  struct Name##Config {                                                                  \
    Name##Algo algo = Name##Algo::INTRINSIC;                                             \
  };                                                                                     \
  constexpr Name##Config DEFAULT_##NAME##_CONFIG;                                        \
  OMF_SIM_REPEAT_FORM(Name, k##Name, kFloat, SHAPE)                                      \
  template <typename T, const Name##Config& config = DEFAULT_##NAME##_CONFIG>            \
  __aicore__ inline void Name(const LocalTensor<T>& dst, OMF_SIM_##SHAPE##_PARAMETERS,   \
                              const int32_t& count) {                                    \
    OMF_SIM_TYPES(Name, omf_sim::kFloat<T>);                                             \
    constexpr bool keeps = config.algo == Name##Algo::PRECISION_1ULP_FTZ_FALSE;          \
    omf_sim::elementwise(omf_sim::instruction<T>(#Name, omf_sim::Op::k##Name, 0, keeps), \
                         dst.view_, OMF_SIM_##SHAPE##_SOURCES, count);                   \
  }
OMF_SIM_CALL(Subs, kSub, kArithmetic, SCALAR)
OMF_SIM_CALL(Divs, kDiv, kFloat, SCALAR)
#else
#define OMF_SIM_FLUSHING_CALL(Name, NAME, SHAPE) OMF_SIM_CALL(Name, k##Name, kFloat, SHAPE)
#endif

OMF_SIM_FLUSHING_CALL(Div, DIV, BINARY)
OMF_SIM_FLUSHING_CALL(Sqrt, SQRT, UNARY)
OMF_SIM_FLUSHING_CALL(Ln, LN, UNARY)
OMF_SIM_FLUSHING_CALL(Exp, EXP, UNARY)
OMF_SIM_CALL(Add, kAdd, kArithmetic, BINARY)
OMF_SIM_CALL(Sub, kSub, kArithmetic, BINARY)
OMF_SIM_CALL(Mul, kMul, kArithmetic, BINARY)
OMF_SIM_CALL(Max, kMax, kArithmetic, BINARY)
OMF_SIM_CALL(Min, kMin, kArithmetic, BINARY)
OMF_SIM_CALL(Adds, kAdd, kArithmetic, SCALAR)
OMF_SIM_CALL(Muls, kMul, kArithmetic, SCALAR)
OMF_SIM_CALL(Maxs, kMax, kArithmetic, SCALAR)
OMF_SIM_CALL(Mins, kMin, kArithmetic, SCALAR)
OMF_SIM_CALL(Abs, kAbs, kReal, UNARY)
OMF_SIM_CALL(FusedMulAdd, kFusedMulAdd, kFloat, BINARY)
OMF_SIM_CALL(MulAddDst, kMulAddDst, kFloat, BINARY)
OMF_SIM_CALL(Axpy, kMulAddDst, kFloat, SCALAR)
OMF_SIM_CALL(And, kAnd, kBitwise, BINARY)
OMF_SIM_CALL(Or, kOr, kBitwise, BINARY)
OMF_SIM_CALL(Not, kNot, kBitwise, UNARY)
OMF_SIM_CALL(ShiftLeft, kShiftLeft, kShiftable, SCALAR)
OMF_SIM_CALL(ShiftRight, kShiftRight, kShiftable, SCALAR)

template <typename T>
__aicore__ inline void Duplicate(const LocalTensor<T>& dst, const T& scalarValue,
                                 const int32_t& count) {
  OMF_SIM_TYPES(Duplicate, omf_sim::kWord<T>);
  omf_sim::elementwise(
      omf_sim::instruction<T>("Duplicate", omf_sim::Op::kDuplicate, omf_sim::bits_of(scalarValue)),
      dst.view_, nullptr, nullptr, count);
}

template <typename T>
__aicore__ inline void Duplicate(const LocalTensor<T>& dst, const T& scalarValue,
                                 omf_sim::Mask mask, omf_sim::RepeatCount repeatTime,
                                 const uint16_t dstBlockStride, const uint8_t dstRepeatStride) {
  OMF_SIM_TYPES(Duplicate, omf_sim::kWord<T>);
  omf_sim::elementwise(
      omf_sim::instruction<T>("Duplicate", omf_sim::Op::kDuplicate, omf_sim::bits_of(scalarValue)),
      dst.view_, nullptr, nullptr, {mask, repeatTime, {dstBlockStride, dstRepeatStride}, {}, {}});
}

template <typename T>
__aicore__ inline void CreateVecIndex(LocalTensor<T> dst, const T& firstValue, uint32_t count) {
  OMF_SIM_TYPES(CreateVecIndex, omf_sim::kReal<T> || omf_sim::kOneOf<T, int16_t, int32_t>);
  omf_sim::elementwise(
      omf_sim::instruction<T>("CreateVecIndex", omf_sim::Op::kIndex, omf_sim::bits_of(firstValue)),
      dst.view_, nullptr, nullptr, count);
}

template <typename T>
__aicore__ inline void ArithProgression(const LocalTensor<T>& dst, const T firstValue,
                                        const T diffValue, const int32_t count) {
  CreateVecIndex(dst, T(0), count);
  Muls(dst, dst, diffValue, count);
  Adds(dst, dst, firstValue, count);
}

template <typename T, typename U>
__aicore__ inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                            const RoundMode& roundMode, const uint32_t count) {
  OMF_SIM_TYPES(Cast, omf_sim::kCastable<T, U>);
  omf_sim::elementwise({"Cast", omf_sim::Op::kCast, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<U>, 0,
                        omf_sim::Rounding(roundMode)},
                       dst.view_, &src.view_, nullptr, count);
}

template <typename T, typename U>
__aicore__ inline void Cast(const LocalTensor<T>& dst, const LocalTensor<U>& src,
                            const RoundMode& roundMode, omf_sim::Mask mask,
                            omf_sim::RepeatCount repeatTime,
                            const UnaryRepeatParams& repeatParams) {
  OMF_SIM_TYPES(Cast, omf_sim::kCastable<T, U>);
  omf_sim::elementwise({"Cast", omf_sim::Op::kCast, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<U>, 0,
                        omf_sim::Rounding(roundMode)},
                       dst.view_, &src.view_, nullptr,
                       omf_sim::repeats(mask, repeatTime, repeatParams));
}

}  // namespace AscendC
