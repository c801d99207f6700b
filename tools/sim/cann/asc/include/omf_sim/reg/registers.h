// Vector functions, and the registers that live in them.
#pragma once

#include "omf_sim/reg/model.h"
#include "omf_sim/tensor.h"

#ifndef __simd_vf__
#define __simd_vf__
#endif
#ifndef __simd_callee__
#define __simd_callee__
#endif
#define __local_mem__ __ubuf__
#define __VEC_SCOPE__ if (const omf_sim::reg::Function omf_sim_scope(true); true)

namespace omf_sim::reg {

// A kernel's own register. Nothing reads its lanes until it has a writer, so they start unset.
template <Kind OwnKind>
struct Variable : Register {
  __aicore__ Variable() : Register(Unset()) { kind = OwnKind; }
};

}  // namespace omf_sim::reg

namespace AscendC {

enum class SpecialPurposeReg { AR };

namespace Reg {

struct DefaultType {};
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class HighLowPart { LOWEST, HIGHEST };

struct RegTrait {
  int REG_NUM = 1;
};
constexpr RegTrait RegTraitNumOne{1}, RegTraitNumTwo{2};

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
  using ActualT = T;
  static constexpr int REG_NUM = regTrait.REG_NUM;
  OMF_SIM_TYPES(RegTensor, omf_sim::kTypeOf<T> != omf_sim::Type::kOther);
  static_assert(REG_NUM == 1 || sizeof(T) == 8, "RegTensor: RegTraitNumTwo is for 64-bit types");

  omf_sim::reg::Variable<omf_sim::reg::kData> parts_[REG_NUM];
};

struct MaskReg {
  omf_sim::reg::Variable<omf_sim::reg::kMask> bits_;
};

struct AddrReg {
  int64_t bytes_ = 0;
};

struct UnalignReg {
  omf_sim::reg::Stream stream_;
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

}  // namespace Reg
namespace MicroAPI = Reg;
}  // namespace AscendC

namespace omf_sim::reg {

struct Function {
  __aicore__ explicit Function(bool may_nest) { begin_function(may_nest); }
  __aicore__ ~Function() { end_function(); }
};

struct Loop {
  Loop() { begin_loop(); }
  ~Loop() { end_loop(); }
};

template <class T>
constexpr bool kIsArgument = !__is_class(T) && !__is_union(T);
template <class T>
constexpr bool kIsArgument<T&> = false;
template <class T>
constexpr bool kIsArgument<T&&> = false;
template <>
inline constexpr bool kIsArgument<half> = true;
template <>
inline constexpr bool kIsArgument<bfloat16_t> = true;

template <class T>
constexpr bool kIsArray = false;
template <class T, size_t N>
constexpr bool kIsArray<T (&)[N]> = true;

template <class... Parameters>
__aicore__ constexpr bool takes_only_arguments(void (*)(Parameters...)) {
  return (kIsArgument<Parameters> && ...);
}

// The elements of register type R, which a call's template argument T may name again.
template <class T, class R>
struct Elements {
  using type = typename R::ActualT;
  static_assert(kOneOf<T, AscendC::Reg::DefaultType, type>,
                "the register holds another type than the call or its pointer names");
};
template <class T, class R>
constexpr int kWidth = sizeof(typename Elements<T, R>::type);
template <class T, class R>
constexpr Type kType = kTypeOf<typename Elements<T, R>::type>;

template <class R>
__aicore__ inline auto& only(R& tensor) {
  static_assert(R::REG_NUM == 1, "RegTraitNumTwo is not modelled for this call");
  return tensor.parts_[0];
}

// Calls f(i, mask) for each register of an R. A pair's mask has four bits for a lane, not eight.
template <class R, class F>
__aicore__ inline void for_each_part(const AscendC::Reg::MaskReg& mask, F f) {
  if constexpr (R::REG_NUM == 1) {
    f(0, mask.bits_);
  } else {
    for (int part = 0; part < 2; ++part) {
      Variable<kMask> widened;
      unpack(Type::kU16, Type::kU8, part, widened, mask.bits_);
      f(part, widened);
    }
  }
}

template <auto Mode, bool MayMerge = false>
__aicore__ constexpr bool merges() {
  using AscendC::Reg::MaskMergeMode;
  static_assert(Mode == MaskMergeMode::ZEROING || (MayMerge && Mode == MaskMergeMode::MERGING),
                "this call does not offer that MaskMergeMode");
  return Mode == MaskMergeMode::MERGING;
}

}  // namespace omf_sim::reg

// Fails to compile unless R's elements are among the omf_sim::types.
#define OMF_SIM_REG_OFFERS(call, T, R, types)                  \
  using Element = typename omf_sim::reg::Elements<T, R>::type; \
  OMF_SIM_OFFERS(call, Element, none, types)

template <auto funcPtr, typename... Args>
__aicore__ inline void asc_vf_call(Args&&... args) {
  static_assert(
      omf_sim::reg::takes_only_arguments(funcPtr) && !(omf_sim::reg::kIsArray<Args> || ...),
      "a vector function takes only basic scalars and __ubuf__ pointers, by value");
  const omf_sim::reg::Function function(false);
  (omf_sim::reg::check_argument(omf_sim::pointer_argument(args)), ...);
  funcPtr(args...);
}

namespace AscendC {

template <auto funcPtr, typename... Args>
__aicore__ inline void VF_CALL(Args&&... args) {
  asc_vf_call<funcPtr>(args...);
}

template <SpecialPurposeReg>
__aicore__ inline int64_t GetSpr() {
  return omf_sim::reg::squeezed_bytes("GetSpr");
}
template <SpecialPurposeReg>
__aicore__ inline void ClearSpr() {
  omf_sim::reg::clear_squeezed_bytes(false);
}

}  // namespace AscendC
