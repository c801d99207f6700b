// The register calls that work lane by lane.
#pragma once

#include "omf_sim/cast.h"
#include "omf_sim/elementwise.h"
#include "omf_sim/reg/registers.h"
#include "omf_sim/selection.h"

namespace AscendC {

using LogAlgo = LnAlgo;
using Log2Algo = LnAlgo;
using Log10Algo = LnAlgo;

namespace Reg {

enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
struct CastTrait {
  RegLayout layoutMode = RegLayout::UNKNOWN;
  SatMode satMode = SatMode::UNKNOWN;
  MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
  RoundMode roundMode = RoundMode::UNKNOWN;
};

}  // namespace Reg
}  // namespace AscendC

namespace omf_sim::reg {

template <class Mode>
__aicore__ constexpr auto asks_for_precision(const Mode* mode) -> decltype(mode->precisionMode) {
  return mode->precisionMode;
}
__aicore__ constexpr bool asks_for_precision(const void*) { return false; }

// `Mode` is a MaskMergeMode, or points to a call's SpecificMode.
template <auto Mode, bool MayMerge, class R, class Second>
__aicore__ inline void apply(const char* call, Op op, R& dst, const R* a, const Second* b,
                             uint64_t scalar, const AscendC::Reg::MaskReg& mask) {
  constexpr Type type = kTypeOf<typename R::ActualT>;
  Instruction instruction{call, op, type, type, scalar};
  bool merging;
  if constexpr (__is_enum(decltype(Mode))) {
    merging = merges<Mode, MayMerge>();
  } else {
    merging = merges<Mode->mrgMode>();
    instruction.keeps_subnormals = int(Mode->algo) & kKeepsSubnormals;
    instruction.is_exact = int(Mode->algo) & kExact || asks_for_precision(Mode);
  }
  for_each_part<R>(mask, [&](int i, const Register& part) {
    lanewise(instruction, merging, dst.parts_[i], a ? a->parts_ + i : nullptr,
             b ? b->parts_ + i : nullptr, &part);
  });
}

// A shift may be longer than its lanes' type can say.
template <class T, class U>
__aicore__ inline uint64_t scalar_bits(Op op, U value) {
  if constexpr (offers<T>(0, types::integers)) {
    if ((op == Op::kShiftLeft || op == Op::kShiftRight) && (value < U(0) || value > U(64))) {
      return value < U(0) ? UINT64_MAX : 64;
    }
  }
  return bits_of(static_cast<T>(value));
}

}  // namespace omf_sim::reg

namespace AscendC::Reg {

#define OMF_SIM_REG_UNARY(Name, op, types, may_merge)                                         \
  template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U>         \
  __aicore__ inline void Name(U& dst, U& src, MaskReg& mask) {                                \
    OMF_SIM_REG_OFFERS(Name, T, U, types);                                                    \
    omf_sim::reg::apply<mode, may_merge, U, U>(#Name, omf_sim::Op::op, dst, &src, nullptr, 0, \
                                               mask);                                         \
  }
#define OMF_SIM_REG_BINARY(Name, op, types, may_merge)                                        \
  template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U>         \
  __aicore__ inline void Name(U& dst, U& src0, U& src1, MaskReg& mask) {                      \
    OMF_SIM_REG_OFFERS(Name, T, U, types);                                                    \
    omf_sim::reg::apply<mode, may_merge>(#Name, omf_sim::Op::op, dst, &src0, &src1, 0, mask); \
  }
#define OMF_SIM_REG_SCALAR(Name, op, types, may_merge)                                         \
  template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, \
            typename S>                                                                        \
  __aicore__ inline void Name(S& dst, S& src, U scalar, MaskReg& mask) {                       \
    OMF_SIM_REG_OFFERS(Name, T, S, types);                                                     \
    omf_sim::reg::apply<mode, may_merge, S, S>(                                                \
        #Name, omf_sim::Op::op, dst, &src, nullptr,                                            \
        omf_sim::reg::scalar_bits<Element>(omf_sim::Op::op, scalar), mask);                    \
  }
#define OMF_SIM_REG_SHIFT(Name, op, types, may_merge)                                           \
  template <typename T = DefaultType, typename U = DefaultType,                                 \
            MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>                \
  __aicore__ inline void Name(S& dst, S& src, V& shifts, MaskReg& mask) {                       \
    OMF_SIM_REG_OFFERS(Name, T, S, types);                                                      \
    using Shift = typename omf_sim::reg::Elements<U, V>::type;                                  \
    OMF_SIM_OFFERS(                                                                             \
        Name, Shift, none,                                                                      \
        sizeof(Shift) == sizeof(Element) && sizeof(S) == sizeof(V) ? i8 | i16 | i32 | i64 : 0); \
    omf_sim::reg::apply<mode, may_merge>(#Name, omf_sim::Op::op, dst, &src, &shifts, 0, mask);  \
  }
#define OMF_SIM_REG_CALL(Name, op, SHAPE, types, may_merge) \
  OMF_SIM_REG_##SHAPE(Name, op, types, may_merge)

// clang-format off
//               call         operation     shape   types                 may merge
OMF_SIM_REG_CALL(Add,         kAdd,         BINARY, all,                  true)
OMF_SIM_REG_CALL(Sub,         kSub,         BINARY, all,                  false)
OMF_SIM_REG_CALL(Mul,         kMul,         BINARY, all & ~b8,            false)
OMF_SIM_REG_CALL(Div,         kDiv,         BINARY, all & ~(b8 | bf16),   false)
OMF_SIM_REG_CALL(Max,         kMax,         BINARY, all,                  true)
OMF_SIM_REG_CALL(Min,         kMin,         BINARY, all,                  true)
OMF_SIM_REG_CALL(Prelu,       kLeakyRelu,   BINARY, reals,                false)
OMF_SIM_REG_CALL(AbsSub,      kAbsSub,      BINARY, reals | i64,          false)
OMF_SIM_REG_CALL(MulAddDst,   kMulAddDst,   BINARY, all & ~b8,            false)
OMF_SIM_REG_CALL(MulDstAdd,   kFusedMulAdd, BINARY, reals | bf16,         false)
OMF_SIM_REG_CALL(And,         kAnd,         BINARY, integers,             false)
OMF_SIM_REG_CALL(Or,          kOr,          BINARY, integers,             false)
OMF_SIM_REG_CALL(Xor,         kXor,         BINARY, integers,             false)
OMF_SIM_REG_CALL(Not,         kNot,         UNARY,  all & ~bf16,          false)
OMF_SIM_REG_CALL(Abs,         kAbs,         UNARY,  common | i8 | i64,    false)
OMF_SIM_REG_CALL(Neg,         kNeg,         UNARY,  common | i8 | i64,    false)
OMF_SIM_REG_CALL(Relu,        kRelu,        UNARY,  reals | i32 | i64,    false)
OMF_SIM_REG_CALL(Sqrt,        kSqrt,        UNARY,  reals,                false)
OMF_SIM_REG_CALL(Exp,         kExp,         UNARY,  reals,                false)
OMF_SIM_REG_CALL(Ln,          kLn,          UNARY,  reals,                false)
OMF_SIM_REG_CALL(Log,         kLn,          UNARY,  reals,                false)
OMF_SIM_REG_CALL(Log2,        kLog2,        UNARY,  reals,                false)
OMF_SIM_REG_CALL(Log10,       kLog10,       UNARY,  reals,                false)
OMF_SIM_REG_CALL(Adds,        kAdd,         SCALAR, all,                  false)
OMF_SIM_REG_CALL(Muls,        kMul,         SCALAR, all & ~(b8 | bf16),   false)
OMF_SIM_REG_CALL(Maxs,        kMax,         SCALAR, all,                  false)
OMF_SIM_REG_CALL(Mins,        kMin,         SCALAR, all,                  false)
OMF_SIM_REG_CALL(LeakyRelu,   kLeakyRelu,   SCALAR, reals,                false)
OMF_SIM_REG_CALL(Axpy,        kMulAddDst,   SCALAR, reals | b64,          false)
OMF_SIM_REG_CALL(ShiftLefts,  kShiftLeft,   SCALAR, integers,             false)
OMF_SIM_REG_CALL(ShiftRights, kShiftRight,  SCALAR, integers,             false)
OMF_SIM_REG_CALL(ShiftLeft,   kShiftLeft,   SHIFT,  integers,             false)
OMF_SIM_REG_CALL(ShiftRight,  kShiftRight,  SHIFT,  integers,             false)
// clang-format on

#define OMF_SIM_REG_MODE(Name, ...)                 \
  struct Name##SpecificMode {                       \
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
    __VA_ARGS__;                                    \
    Name##Algo algo = Name##Algo::INTRINSIC;        \
  };
OMF_SIM_REG_MODE(Div, bool precisionMode = false)
OMF_SIM_REG_MODE(Sqrt, bool precisionMode = false)
OMF_SIM_REG_MODE(Exp, )
OMF_SIM_REG_MODE(Ln, )
OMF_SIM_REG_MODE(Log, )
OMF_SIM_REG_MODE(Log2, )
OMF_SIM_REG_MODE(Log10, )

#define OMF_SIM_REG_CARRY(Name, subtracts, carry_in, ...)                                  \
  template <typename T = DefaultType, typename U>                                          \
  __aicore__ inline void Name(MaskReg& carry, U& dst, U& src0, U& src1, __VA_ARGS__) {     \
    OMF_SIM_REG_OFFERS(Name, T, U, i32 | u32);                                             \
    omf_sim::reg::add_with_carry(#Name, subtracts, carry.bits_, *dst.parts_, *src0.parts_, \
                                 *src1.parts_, carry_in, mask.bits_);                      \
  }
OMF_SIM_REG_CARRY(Add, false, nullptr, MaskReg& mask)
OMF_SIM_REG_CARRY(Sub, true, nullptr, MaskReg& mask)
OMF_SIM_REG_CARRY(AddC, false, &carrySrc.bits_, MaskReg& carrySrc, MaskReg& mask)
OMF_SIM_REG_CARRY(SubC, true, &carrySrc.bits_, MaskReg& carrySrc, MaskReg& mask)

template <typename T = DefaultType, typename U>
__aicore__ inline void Mull(U& low, U& high, U& src0, U& src1, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Mull, T, U, i32 | u32);
  omf_sim::reg::multiply_long(omf_sim::kTypeOf<Element>, *low.parts_, *high.parts_, *src0.parts_,
                              *src1.parts_, mask.bits_);
}

template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U>
__aicore__ inline void Compare(MaskReg& dst, U& src0, U& src1, MaskReg& mask) {
  using namespace omf_sim::reg;
  compare({"Compare", {}, kType<T, U>, kType<T, U>}, omf_sim::Relation(mode), dst.bits_, only(src0),
          &only(src1), mask.bits_);
}
template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U, typename S>
__aicore__ inline void Compares(MaskReg& dst, U& src, S scalar, MaskReg& mask) {
  using namespace omf_sim::reg;
  const uint64_t bits = omf_sim::bits_of(static_cast<typename U::ActualT>(scalar));
  compare({"Compares", {}, kType<T, U>, kType<T, U>, bits}, omf_sim::Relation(mode), dst.bits_,
          only(src), nullptr, mask.bits_);
}

template <typename T = DefaultType, typename U = DefaultType, const CastTrait& trait, typename S,
          typename V>
__aicore__ inline void Cast(S& dst, V& src, MaskReg& mask) {
  using namespace omf_sim::reg;
  using To = typename S::ActualT;
  using From = typename V::ActualT;
  // int32 to half is the memory API's own sequence of casts.
  constexpr unsigned kRoundings = omf_sim::cast_roundings<To, From>();
  OMF_SIM_TYPES(Cast, kRoundings && !omf_sim::kSame<To, From> &&
                          !(omf_sim::kSame<To, half> && omf_sim::kSame<From, int32_t>));
  constexpr bool kRounds = kRoundings != 1;
  static_assert(!kRounds || kRoundings >> int(trait.roundMode) & 1,
                "Cast: these types do not offer that RoundMode");
  constexpr int kParts =
      sizeof(To) > sizeof(From) ? sizeof(To) / sizeof(From) : sizeof(From) / sizeof(To);
  constexpr int kPart = kParts == 1 ? 0 : int(trait.layoutMode);
  static_assert(0 <= kPart && kPart < kParts, "Cast: these types do not offer that RegLayout");
  merges<trait.mrgMode>();
  change_type({"Cast", omf_sim::Op::kCast, kType<T, S>, kType<U, V>, 0,
               omf_sim::Rounding(kRounds ? int(trait.roundMode) : 0)},
              kPart, trait.satMode != SatMode::NO_SAT, only(dst), only(src), nullptr, mask.bits_);
}

template <typename T = DefaultType, RoundMode roundMode = RoundMode::CAST_NONE,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>
__aicore__ inline void Truncate(S& dst, S& src, MaskReg& mask) {
  OMF_SIM_REG_OFFERS(Truncate, T, S, reals | bf16);
  static_assert(roundMode <= RoundMode::CAST_TRUNC, "Truncate: it does not offer that RoundMode");
  constexpr omf_sim::Type kType = omf_sim::kTypeOf<Element>;
  constexpr auto kRounding = roundMode == RoundMode::CAST_NONE ? RoundMode::CAST_RINT : roundMode;
  omf_sim::reg::lanewise(
      {"Truncate", omf_sim::Op::kCast, kType, kType, 0, omf_sim::Rounding(kRounding)},
      omf_sim::reg::merges<mode>(), *dst.parts_, src.parts_, nullptr, &mask.bits_);
}

template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>
__aicore__ inline void ExpSub(S& dst, V& src0, V& src1, MaskReg& mask) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(ExpSub, U, V, (kType<T, S> == omf_sim::Type::kFloat ? reals : none));
  static_assert(layout == RegLayout::ZERO || layout == RegLayout::ONE,
                "ExpSub: it does not offer that RegLayout");
  merges<mode>();
  change_type({"ExpSub", omf_sim::Op::kExpSub, kType<T, S>, kType<U, V>},
              sizeof(Element) == 2 ? int(layout) : 0, false, only(dst), only(src0), &only(src1),
              mask.bits_);
}

template <typename T = DefaultType, typename U = DefaultType, typename Scalar,
          RegLayout layout = RegLayout::ZERO, typename S, typename V>
__aicore__ inline void MulsCast(S& dst, V& src, Scalar scalar, MaskReg& mask) {
  using namespace omf_sim::reg;
  OMF_SIM_REG_OFFERS(MulsCast, U, V, (kType<T, S> == omf_sim::Type::kHalf ? f32 : none));
  static_assert(layout == RegLayout::ZERO || layout == RegLayout::ONE,
                "MulsCast: it does not offer that RegLayout");
  change_type({"MulsCast", omf_sim::Op::kMul, kType<T, S>, kType<U, V>,
               omf_sim::bits_of(float(scalar)), omf_sim::Rounding::kNearestAway},
              int(layout), false, only(dst), only(src), nullptr, mask.bits_);
}

}  // namespace AscendC::Reg
