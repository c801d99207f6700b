// Vector functions, and the registers that live in them.
#pragma once

#include "omf_sim/reg/model.h"
#include "omf_sim/tensor.h"

#ifndef __simd_vf__
#define __simd_vf__
#endif
#define __simd_callee__
#define __local_mem__ __ubuf__
#define __VEC_SCOPE__ if (const omf_sim::reg::Function omf_sim_scope(true); true)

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

  omf_sim::reg::Variable parts_[REG_NUM];
};

struct MaskReg {
  omf_sim::reg::Variable bits_;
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
      Register widened;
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
  const omf_sim::reg::Function function(false);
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
