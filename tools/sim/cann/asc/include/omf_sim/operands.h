// How vector calls describe their operands: masks, repeats, strides and scalars.
#pragma once

#include "omf_sim/tensor.h"

namespace AscendC {

constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
enum class MaskMode : uint8_t { NORMAL, COUNTER };

__aicore__ inline void SetMaskCount() { omf_sim::set_counter_mode(true); }
__aicore__ inline void SetMaskNorm() { omf_sim::set_counter_mode(false); }
__aicore__ inline void ResetMask() { omf_sim::set_mask(UINT64_MAX, UINT64_MAX); }
template <typename T, MaskMode mode = MaskMode::NORMAL>
__aicore__ inline void SetVectorMask(const uint64_t maskHigh, const uint64_t maskLow) {
  omf_sim::set_mask(maskHigh, maskLow);
}
template <typename T, MaskMode mode = MaskMode::NORMAL>
__aicore__ inline void SetVectorMask(int32_t len) {
  mode == MaskMode::COUNTER ? omf_sim::set_mask(0, len) : omf_sim::set_mask_length(len);
}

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

#if __NPU_ARCH__ == 3510
// The 950's scalar may stand first or second, and may be a tensor's first element.
struct BinaryConfig {
  int8_t scalarTensorIndex = 1;
};
constexpr BinaryConfig DEFAULT_BINARY_CONFIG;
struct BinaryDefaultType {};
#endif

}  // namespace AscendC

namespace omf_sim {

// Either of the vendor's two mask parameters.
struct Mask {
  __aicore__ Mask(uint64_t lanes) : form(Extent::kLanes), low(lanes), high(0) {}
  template <class Word>
  __aicore__ Mask(Word* bits) : form(Extent::kBits), low(bits[0]), high(bits[1]) {}

  Extent::Form form;
  uint64_t low, high;
};

// The vendor's uint8_t would wrap silently; the model sees the whole value and refuses it.
using RepeatCount = int64_t;

__aicore__ inline Extent extent(bool sets_mask, int64_t count) {
  return {Extent::kCount, {uint64_t(count), 0}, sets_mask};
}
__aicore__ inline Extent extent(bool sets_mask, Mask mask, RepeatCount repeats, Stride dst,
                                Stride src0 = {}, Stride src1 = {}) {
  return {mask.form, {mask.low, mask.high}, sets_mask, repeats, dst, src0, src1};
}
__aicore__ inline Extent extent(bool sets_mask, Mask mask, RepeatCount repeats,
                                const AscendC::UnaryRepeatParams& p) {
  const Stride src{p.srcBlkStride, p.srcRepStride};
  return extent(sets_mask, mask, repeats, Stride{p.dstBlkStride, p.dstRepStride}, src, src);
}
__aicore__ inline Extent extent(bool sets_mask, Mask mask, RepeatCount repeats,
                                const AscendC::BinaryRepeatParams& p) {
  return extent(sets_mask, mask, repeats, Stride{p.dstBlkStride, p.dstRepStride},
                {p.src0BlkStride, p.src0RepStride}, {p.src1BlkStride, p.src1RepStride});
}

template <class T>
__aicore__ inline Source whole(const AscendC::LocalTensor<T>& tensor) {
  return {Source::kTensor, &tensor.view_};
}
template <class T>
__aicore__ inline Source scalar(T value) {
  return {Source::kScalar, nullptr, bits_of(value)};
}

template <class S>
constexpr bool kIsTensor = false;
template <class T>
constexpr bool kIsTensor<AscendC::LocalTensor<T>> = true;

// The first of the two that is a tensor.
template <class A, class B>
struct TensorOf : B {};
template <class T, class B>
struct TensorOf<AscendC::LocalTensor<T>, B> : AscendC::LocalTensor<T> {};

// One of two operands of type T, the other being an `Other`. Of two tensors, the one `Singled`
// out gives only its first element.
template <class T, class Other, bool Singled, class S>
__aicore__ inline Source either(const S& operand) {
  if constexpr (kIsTensor<S>) {
    static_assert(kSame<typename S::PrimType, T>, "the tensors must have one element type");
    return {Singled && kIsTensor<Other> ? Source::kFirstElement : Source::kTensor, &operand.view_};
  } else {
    static_assert(kIsTensor<Other>, "one operand must be a tensor");
    return scalar(static_cast<T>(operand));
  }
}

}  // namespace omf_sim

// Declares a call in count form and in mask/repeat/stride form, through FORM(..., tail, extent).
#define OMF_SIM_BOTH_FORMS(FORM, Strides, ...)                                                    \
  FORM(__VA_ARGS__, (const int32_t count), omf_sim::extent(isSetMask, count))                     \
  FORM(__VA_ARGS__, (omf_sim::Mask mask, omf_sim::RepeatCount repeatTime, const Strides& params), \
       omf_sim::extent(isSetMask, mask, repeatTime, params))
#define OMF_SIM_UNWRAP(...) __VA_ARGS__
