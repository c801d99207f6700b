// The vector calls that work lane by lane, each in count form and in mask/repeat/stride form.
#pragma once

#include "omf_sim/operands.h"

namespace omf_sim {
// The bits of the 950's algorithms for Div, Sqrt and their like.
constexpr int kKeepsSubnormals = 8, kExact = 16;
}  // namespace omf_sim

namespace AscendC {

// An operand shape is a parameter list and the two sources that it passes on.
#define OMF_SIM_UNARY_PARAMETERS const LocalTensor<T>& src
#define OMF_SIM_UNARY_SOURCES omf_sim::whole(src), omf_sim::Source()
#define OMF_SIM_BINARY_PARAMETERS const LocalTensor<T>&src0, const LocalTensor<T>&src1
#define OMF_SIM_BINARY_SOURCES omf_sim::whole(src0), omf_sim::whole(src1)
#define OMF_SIM_SCALAR_PARAMETERS const LocalTensor<T>&src, const T &scalarValue
#define OMF_SIM_SCALAR_SOURCES omf_sim::whole(src), omf_sim::scalar(scalarValue)
#define OMF_SIM_UNARY_STRIDES UnaryRepeatParams
#define OMF_SIM_BINARY_STRIDES BinaryRepeatParams
#define OMF_SIM_SCALAR_STRIDES UnaryRepeatParams

#define OMF_SIM_FORM(Name, op, SHAPE, on_2201, on_3510, options, algo, tail, extent)           \
  template <typename T, OMF_SIM_UNWRAP options>                                                \
  __aicore__ inline void Name(const LocalTensor<T>& dst, OMF_SIM_##SHAPE##_PARAMETERS,         \
                              OMF_SIM_UNWRAP tail) {                                           \
    OMF_SIM_OFFERS(Name, T, on_2201, on_3510);                                                 \
    omf_sim::elementwise({#Name, omf_sim::Op::op, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<T>, 0, \
                          omf_sim::Rounding::kNone, bool((algo) & omf_sim::kKeepsSubnormals),  \
                          bool((algo) & omf_sim::kExact)},                                     \
                         dst.view_, OMF_SIM_##SHAPE##_SOURCES, extent);                        \
  }
#define OMF_SIM_CALL(Name, op, SHAPE, on_2201, on_3510)                                          \
  OMF_SIM_BOTH_FORMS(OMF_SIM_FORM, OMF_SIM_##SHAPE##_STRIDES, Name, op, SHAPE, on_2201, on_3510, \
                     (bool isSetMask = true), 0)

#if __NPU_ARCH__ == 3510
#define OMF_SIM_FLEXIBLE_FORM(Name, op, on_3510, tail, extent)                                  \
  template <typename = BinaryDefaultType, bool isSetMask = true,                                \
            const BinaryConfig& config = DEFAULT_BINARY_CONFIG, typename T, typename A,         \
            typename B>                                                                         \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const A& src0, const B& src1,          \
                              OMF_SIM_UNWRAP tail) {                                            \
    OMF_SIM_OFFERS(Name, T, none, on_3510);                                                     \
    omf_sim::elementwise({#Name, omf_sim::Op::op, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<T>},    \
                         dst.view_, omf_sim::either<T, B, config.scalarTensorIndex == 0>(src0), \
                         omf_sim::either<T, A, config.scalarTensorIndex == 1>(src1), extent);   \
  }
#define OMF_SIM_WITH_SCALAR(Name, op, on_2201, on_3510) \
  OMF_SIM_BOTH_FORMS(OMF_SIM_FLEXIBLE_FORM, UnaryRepeatParams, Name, op, on_3510)

#define OMF_SIM_EXACT PRECISION_0ULP_FTZ_FALSE = omf_sim::kExact | omf_sim::kKeepsSubnormals
// These flush subnormals, unless a configuration asks for the software that keeps them.
#define OMF_SIM_FLUSHING(Name, NAME, SHAPE, on_3510, ...)                                     \
  enum class Name##Algo{INTRINSIC, PRECISION_1ULP_FTZ_TRUE,                                   \
                        PRECISION_1ULP_FTZ_FALSE = omf_sim::kKeepsSubnormals, __VA_ARGS__};   \
  struct Name##Config {                                                                       \
    Name##Algo algo = Name##Algo::INTRINSIC;                                                  \
  };                                                                                          \
  constexpr Name##Config DEFAULT_##NAME##_CONFIG;                                             \
  OMF_SIM_FORM(Name, k##Name, SHAPE, none, on_3510,                                           \
               (const Name##Config& config = DEFAULT_##NAME##_CONFIG), int(config.algo),      \
               (const int32_t count), omf_sim::extent(true, count))                           \
  OMF_SIM_FORM(Name, k##Name, SHAPE, none, on_3510,                                           \
               (bool isSetMask = true, const Name##Config& config = DEFAULT_##NAME##_CONFIG), \
               int(config.algo),                                                              \
               (omf_sim::Mask mask, omf_sim::RepeatCount repeatTime,                          \
                const OMF_SIM_##SHAPE##_STRIDES& params),                                     \
               omf_sim::extent(isSetMask, mask, repeatTime, params))
#else
#define OMF_SIM_WITH_SCALAR(Name, op, on_2201, on_3510) \
  OMF_SIM_CALL(Name, op, SCALAR, on_2201, none)
#define OMF_SIM_FLUSHING(Name, NAME, SHAPE, ...) OMF_SIM_CALL(Name, k##Name, SHAPE, reals, none)
#endif

// clang-format off
//           call         operation     shape   dav-2201                 dav-3510
OMF_SIM_CALL(Add,         kAdd,         BINARY, common,                  all)
OMF_SIM_CALL(Sub,         kSub,         BINARY, common,                  all)
OMF_SIM_CALL(Mul,         kMul,         BINARY, common,                  all & ~b8)
OMF_SIM_CALL(Max,         kMax,         BINARY, common,                  all)
OMF_SIM_CALL(Min,         kMin,         BINARY, common,                  all)
OMF_SIM_CALL(Abs,         kAbs,         UNARY,  reals,                   common | i8 | i64)
OMF_SIM_CALL(Neg,         kNeg,         UNARY,  none,                    common | i8 | i64)
OMF_SIM_CALL(Relu,        kRelu,        UNARY,  reals | i32,             reals | i32 | i64)
OMF_SIM_CALL(LeakyRelu,   kLeakyRelu,   SCALAR, reals,                   reals)
OMF_SIM_CALL(Prelu,       kLeakyRelu,   BINARY, none,                    reals)
OMF_SIM_CALL(AddRelu,     kAddRelu,     BINARY, reals | i16,             reals | i16 | b64)
OMF_SIM_CALL(SubRelu,     kSubRelu,     BINARY, reals | i16,             reals | i16 | b64)
OMF_SIM_CALL(AbsSub,      kAbsSub,      BINARY, none,                    reals)
OMF_SIM_CALL(ExpSub,      kExpSub,      BINARY, none,                    reals)
OMF_SIM_CALL(FusedMulAdd, kFusedMulAdd, BINARY, reals,                   reals | bf16 | b64)
OMF_SIM_CALL(MulAddRelu,  kMulAddRelu,  BINARY, reals,                   reals | b64)
OMF_SIM_CALL(And,         kAnd,         BINARY, i16 | u16,               integers)
OMF_SIM_CALL(Or,          kOr,          BINARY, i16 | u16,               integers)
OMF_SIM_CALL(Not,         kNot,         UNARY,  i16 | u16,               all & ~bf16)
OMF_SIM_CALL(ShiftLeft,   kShiftLeft,   SCALAR, integers & ~(b8 | b64),  integers)
OMF_SIM_CALL(ShiftRight,  kShiftRight,  SCALAR, integers & ~(b8 | b64),  integers)

OMF_SIM_WITH_SCALAR(Adds, kAdd, common, all)
OMF_SIM_WITH_SCALAR(Subs, kSub, none,   common | bf16 | b64)
OMF_SIM_WITH_SCALAR(Muls, kMul, common, common | bf16 | b64)
OMF_SIM_WITH_SCALAR(Divs, kDiv, none,   reals | b64)
OMF_SIM_WITH_SCALAR(Maxs, kMax, common, all)
OMF_SIM_WITH_SCALAR(Mins, kMin, common, all)
OMF_SIM_WITH_SCALAR(Ands, kAnd, none,   i16 | u16 | b64)
OMF_SIM_WITH_SCALAR(Ors,  kOr,  none,   i16 | u16 | b64)

OMF_SIM_FLUSHING(Div,        DIV,        BINARY, all & ~(b8 | bf16), OMF_SIM_EXACT,
                 PRECISION_0ULP_FTZ_TRUE = omf_sim::kExact, DIFF_COMPENSATION = omf_sim::kExact)
OMF_SIM_FLUSHING(Sqrt,       SQRT,       UNARY,  reals, OMF_SIM_EXACT, FAST_INVERSE)
OMF_SIM_FLUSHING(Rsqrt,      RSQRT,      UNARY,  reals, OMF_SIM_EXACT, FAST_INVERSE)
OMF_SIM_FLUSHING(Reciprocal, RECIPROCAL, UNARY,  reals, )
OMF_SIM_FLUSHING(Ln,         LN,         UNARY,  reals, )
OMF_SIM_FLUSHING(Exp,        EXP,        UNARY,  reals, )
// clang-format on

// These may add products of halves to floats.
#define OMF_SIM_ACCUMULATE(Name, Second, source, on_3510, tail, extent)                           \
  template <typename T, typename U, bool isSetMask = true>                                        \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src0,              \
                              const Second& src1, OMF_SIM_UNWRAP tail) {                          \
    OMF_SIM_OFFERS(Name, T, reals, on_3510);                                                      \
    OMF_SIM_TYPES(Name,                                                                           \
                  omf_sim::kSame<T, U> || (omf_sim::kSame<T, float> && omf_sim::kSame<U, half>)); \
    omf_sim::elementwise(                                                                         \
        {#Name, omf_sim::Op::kMulAddDst, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<U>}, dst.view_,    \
        omf_sim::whole(src0), omf_sim::source(src1), extent);                                     \
  }
OMF_SIM_BOTH_FORMS(OMF_SIM_ACCUMULATE, BinaryRepeatParams, MulAddDst, LocalTensor<U>, whole,
                   reals | b64)
OMF_SIM_BOTH_FORMS(OMF_SIM_ACCUMULATE, UnaryRepeatParams, Axpy, U, scalar, reals | bf16 | b64)

#if __NPU_ARCH__ == 3510
// Each lane's shift comes from a signed tensor of the same width.
#define OMF_SIM_SHIFT_BY_TENSOR(Name)                                                             \
  template <typename T, typename U>                                                               \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src0,              \
                              const LocalTensor<U>& src1, const int32_t count) {                  \
    OMF_SIM_OFFERS(Name, T, none, sizeof(T) == sizeof(U) ? integers : none);                      \
    omf_sim::elementwise({#Name, omf_sim::Op::k##Name, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<T>}, \
                         dst.view_, omf_sim::whole(src0), omf_sim::whole(src1),                   \
                         omf_sim::extent(true, count));                                           \
  }
OMF_SIM_SHIFT_BY_TENSOR(ShiftLeft)
OMF_SIM_SHIFT_BY_TENSOR(ShiftRight)
#endif

}  // namespace AscendC
