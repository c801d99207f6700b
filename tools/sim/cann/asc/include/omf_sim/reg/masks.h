// The register calls that make and combine masks.
#pragma once

#include "omf_sim/reg/registers.h"

namespace AscendC::Reg {

enum class MaskPattern {
  ALL,
  VL1,
  VL2,
  VL3,
  VL4,
  VL8,
  VL16,
  VL32,
  VL64,
  VL128,
  M3,
  M4,
  H,
  Q,
  ALLF = 15
};

template <typename T, MaskPattern mode = MaskPattern::ALL,
          const RegTrait& regTrait = RegTraitNumOne>
__aicore__ inline MaskReg CreateMask() {
  constexpr int kWidth = sizeof(T) / regTrait.REG_NUM, kAll = omf_sim::reg::kBytes / kWidth;
  constexpr int kCounts[] = {kAll, 1,   2,    3,    4,        8,        16, 32,
                             64,   128, kAll, kAll, kAll / 2, kAll / 4, 0,  0};
  constexpr int kStep = mode == MaskPattern::M3 ? 3 : mode == MaskPattern::M4 ? 4 : 1;
  MaskReg mask;
  omf_sim::reg::make_mask("CreateMask", mask.bits_, kWidth, kCounts[int(mode)], kStep);
  return mask;
}

template <typename T, const RegTrait& regTrait = RegTraitNumOne>
__aicore__ inline MaskReg UpdateMask(uint32_t& scalarValue) {
  constexpr uint32_t kWidth = sizeof(T) / regTrait.REG_NUM, kAll = omf_sim::reg::kBytes / kWidth;
  const uint32_t count = scalarValue < kAll ? scalarValue : kAll;
  scalarValue -= count;
  MaskReg mask;
  omf_sim::reg::make_mask("UpdateMask", mask.bits_, kWidth, count, 1);
  return mask;
}

template <typename T>
__aicore__ inline MaskReg MoveMask() {
  OMF_SIM_OFFERS(MoveMask, T, none, words);
  MaskReg mask;
  omf_sim::reg::mask_from_mask_register(mask.bits_, sizeof(T));
  return mask;
}

template <typename T = DefaultType, int16_t offset, typename U>
__aicore__ inline void MaskGenWithRegTensor(MaskReg& dst, U& src) {
  OMF_SIM_REG_OFFERS(MaskGenWithRegTensor, T, U, words);
  constexpr int kWidth = sizeof(Element);
  static_assert(0 <= offset && offset < 8 * kWidth, "MaskGenWithRegTensor: offset is out of range");
  omf_sim::reg::mask_from_bits(dst.bits_, omf_sim::reg::only(src), kWidth, offset * 32 / kWidth);
}

#define OMF_SIM_MASK_LOGIC(Name, second, ...)                                               \
  __aicore__ inline void Name(MaskReg& dst, __VA_ARGS__, MaskReg& mask) {                   \
    omf_sim::reg::mask_logic(#Name, omf_sim::Op::k##Name, dst.bits_, a.bits_, second.bits_, \
                             &mask.bits_);                                                  \
  }
OMF_SIM_MASK_LOGIC(And, b, MaskReg& a, MaskReg& b)
OMF_SIM_MASK_LOGIC(Or, b, MaskReg& a, MaskReg& b)
OMF_SIM_MASK_LOGIC(Xor, b, MaskReg& a, MaskReg& b)
OMF_SIM_MASK_LOGIC(Not, a, MaskReg& a)
OMF_SIM_MASK_LOGIC(Move, a, MaskReg& a)
#undef OMF_SIM_MASK_LOGIC

__aicore__ inline void Move(MaskReg& dst, MaskReg& src) {
  omf_sim::reg::mask_logic("Move", omf_sim::Op::kMove, dst.bits_, src.bits_, src.bits_, nullptr);
}
__aicore__ inline void Select(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask) {
  omf_sim::reg::select(1, dst.bits_, src0.bits_, src1.bits_, mask.bits_);
}
template <HighLowPart part = HighLowPart::LOWEST>
__aicore__ inline void Pack(MaskReg& dst, MaskReg& src) {
  omf_sim::reg::pack(1, bool(part), dst.bits_, src.bits_);
}
template <HighLowPart part = HighLowPart::LOWEST>
__aicore__ inline void UnPack(MaskReg& dst, MaskReg& src) {
  omf_sim::reg::unpack(omf_sim::Type::kU16, omf_sim::Type::kU8, bool(part), dst.bits_, src.bits_);
}

}  // namespace AscendC::Reg
