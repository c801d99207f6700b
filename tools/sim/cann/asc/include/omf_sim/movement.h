// The vector calls that fill a tensor or move its elements about.
#pragma once

#include "omf_sim/elementwise.h"

namespace AscendC {

struct BrcbRepeatParams {
  __aicore__ BrcbRepeatParams() {}
  __aicore__ BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

  uint16_t dstBlkStride = 1, dstRepStride = 8;
};
struct GatherRepeatParams : BrcbRepeatParams {
  using BrcbRepeatParams::BrcbRepeatParams;
};

struct CopyRepeatParams {
  __aicore__ CopyRepeatParams() {}
  __aicore__ CopyRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint16_t dstRep, uint16_t srcRep)
      : dstStride(dstBlk), srcStride(srcBlk), dstRepeatSize(dstRep), srcRepeatSize(srcRep) {}

  uint16_t dstStride = 0, srcStride = 0, dstRepeatSize = 8, srcRepeatSize = 8;
};

struct GatherMaskParams {
  __aicore__ GatherMaskParams() {}
  __aicore__ GatherMaskParams(uint8_t src0Blk, uint16_t repeats, uint16_t src0Rep, uint8_t src1Rep)
      : src0BlockStride(src0Blk),
        repeatTimes(repeats),
        src0RepeatStride(src0Rep),
        src1RepeatStride(src1Rep) {}

  uint8_t src0BlockStride = 1;
  uint16_t repeatTimes = 0, src0RepeatStride = 8;
  uint8_t src1RepeatStride = 8;
};

}  // namespace AscendC

namespace omf_sim {

template <class T>
__aicore__ inline void move(const char* call, const AscendC::LocalTensor<T>& dst, const Source& src,
                            const Extent& extent) {
  OMF_SIM_OFFERS(Duplicate, T, words, all);
  if (src.kind == Source::kScalar) {
    elementwise({call, Op::kDuplicate, kTypeOf<T>, kTypeOf<T>}, dst.view_, {}, src, extent);
  } else {
    elementwise({call, Op::kMove, kTypeOf<T>, kTypeOf<T>}, dst.view_, src, {}, extent);
  }
}

// In counter mode a repeat is `mask` elements long.
__aicore__ inline Extent extent(bool counts, uint32_t mask, const AscendC::GatherMaskParams& p) {
  return {counts ? Extent::kCount : Extent::kLanes,
          {mask, 0},
          true,
          p.repeatTimes,
          {},
          {p.src0BlockStride, p.src0RepeatStride},
          {1, p.src1RepeatStride}};
}

}  // namespace omf_sim

namespace AscendC {

// The parameters of a call whose one strided operand has its strides spelled out.
#define OMF_SIM_FILL_FORMS(FORM, ...)                                                     \
  FORM(__VA_ARGS__, (const int32_t count), omf_sim::extent(isSetMask, count))             \
  FORM(__VA_ARGS__,                                                                       \
       (omf_sim::Mask mask, omf_sim::RepeatCount repeatTime, const uint16_t dstBlkStride, \
        const uint8_t dstRepStride),                                                      \
       omf_sim::extent(isSetMask, mask, repeatTime, omf_sim::Stride{dstBlkStride, dstRepStride}))

#define OMF_SIM_FILLS(Value, tail, extent)                                                        \
  template <typename T, bool isSetMask = true>                                                    \
  __aicore__ inline void Duplicate(const LocalTensor<T>& dst, Value value, OMF_SIM_UNWRAP tail) { \
    omf_sim::move("Duplicate", dst, omf_sim::scalar(value), extent);                              \
  }                                                                                               \
  template <typename T, bool isSetMask = true>                                                    \
  __aicore__ inline void CreateVecIndex(const LocalTensor<T>& dst, Value first,                   \
                                        OMF_SIM_UNWRAP tail) {                                    \
    OMF_SIM_OFFERS(CreateVecIndex, T, common, common | i8 | i64);                                 \
    omf_sim::create_index(omf_sim::kTypeOf<T>, dst.view_, omf_sim::bits_of(first), extent);       \
  }
OMF_SIM_FILL_FORMS(OMF_SIM_FILLS, const T&)
#undef OMF_SIM_FILLS
#undef OMF_SIM_FILL_FORMS

template <typename T>
__aicore__ inline void ArithProgression(const LocalTensor<T>& dst, const T firstValue,
                                        const T diffValue, const int32_t count) {
  CreateVecIndex(dst, T(0), count);
  omf_sim::barrier(omf_sim::kVector);
  Muls(dst, dst, diffValue, count);
  omf_sim::barrier(omf_sim::kVector);
  Adds(dst, dst, firstValue, count);
}

template <typename T, bool isSetMask = true>
__aicore__ inline void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            omf_sim::Mask mask, omf_sim::RepeatCount repeatTime,
                            const CopyRepeatParams& p) {
  OMF_SIM_OFFERS(Copy, T, words, all & ~b8);
  omf_sim::copy_repeats(
      omf_sim::kTypeOf<T>, dst.view_, src.view_,
      omf_sim::extent(isSetMask, mask, repeatTime, omf_sim::Stride{p.dstStride, p.dstRepeatSize},
                      {p.srcStride, p.srcRepeatSize}));
}

#define OMF_SIM_INDEXED(Name, function, on_2201)                                               \
  template <typename T>                                                                        \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,            \
                              const LocalTensor<uint32_t>& offsets, const uint32_t base,       \
                              const uint32_t count) {                                          \
    OMF_SIM_OFFERS(Name, T, on_2201, all);                                                     \
    omf_sim::function(sizeof(T), dst.view_, src.view_, offsets.view_, base,                    \
                      omf_sim::extent(true, count));                                           \
  }                                                                                            \
  template <typename T>                                                                        \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,            \
                              const LocalTensor<uint32_t>& offsets, const uint32_t base,       \
                              omf_sim::Mask mask, omf_sim::RepeatCount repeatTime,             \
                              const uint16_t repStride) {                                      \
    OMF_SIM_OFFERS(Name, T, on_2201, all & ~b8);                                               \
    omf_sim::function(sizeof(T), dst.view_, src.view_, offsets.view_, base,                    \
                      omf_sim::extent(true, mask, repeatTime, omf_sim::Stride{1, repStride})); \
  }
OMF_SIM_INDEXED(Gather, gather, words)
OMF_SIM_INDEXED(Scatter, scatter, none)
#undef OMF_SIM_INDEXED

template <typename T>
__aicore__ inline void Gatherb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                               const LocalTensor<uint32_t>& offset, omf_sim::RepeatCount repeatTime,
                               const GatherRepeatParams& params) {
  OMF_SIM_OFFERS(Gatherb, T, u16 | u32, all);
  omf_sim::gather_blocks(dst.view_, src.view_, offset.view_, repeatTime,
                         {params.dstBlkStride, params.dstRepStride});
}

template <typename T, typename Pattern>
__aicore__ inline void GatherMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0,
                                  const Pattern& src1Pattern, const bool reduceMode,
                                  const uint32_t mask, const GatherMaskParams& params,
                                  uint64_t& rsvdCnt) {
  OMF_SIM_OFFERS(GatherMask, T, words, words | b8);
  omf_sim::Source pattern;
  if constexpr (omf_sim::kIsTensor<Pattern>) {
    pattern = omf_sim::whole(src1Pattern);
  } else {
    pattern = omf_sim::scalar(uint8_t(src1Pattern));
  }
  rsvdCnt = omf_sim::gather_by_mask(sizeof(T), dst.view_, src0.view_, pattern,
                                    omf_sim::extent(reduceMode, mask, params));
}

template <typename T>
__aicore__ inline void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            omf_sim::RepeatCount repeatTime, const BrcbRepeatParams& params) {
  OMF_SIM_OFFERS(Brcb, T, words, all);
  omf_sim::broadcast_blocks(sizeof(T), dst.view_, src.view_, repeatTime,
                            {params.dstBlkStride, params.dstRepStride});
}

// A 16 by 16 matrix.
template <typename T>
__aicore__ inline void Transpose(const LocalTensor<T>& dst, const LocalTensor<T>& src) {
  OMF_SIM_OFFERS(Transpose, T, i16 | u16 | f16, i16 | u16 | f16);
  omf_sim::transpose(dst.view_, src.view_);
}

#if __NPU_ARCH__ == 3510
template <typename T>
__aicore__ inline void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const int32_t count) {
  omf_sim::move("Duplicate", dst, {omf_sim::Source::kFirstElement, &src.view_},
                omf_sim::extent(true, count));
}
template <typename T, bool isSetMask = true>
__aicore__ inline void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            const uint32_t count) {
  omf_sim::move("Copy", dst, omf_sim::whole(src), omf_sim::extent(isSetMask, count));
}

#define OMF_SIM_INTERLEAVE(Name, undoes)                                                           \
  template <typename T>                                                                            \
  __aicore__ inline void Name(const LocalTensor<T>& dst0, const LocalTensor<T>& dst1,              \
                              const LocalTensor<T>& src0, const LocalTensor<T>& src1,              \
                              const int32_t count) {                                               \
    omf_sim::interleave(undoes, sizeof(T), dst0.view_, dst1.view_, src0.view_, src1.view_, count); \
  }
OMF_SIM_INTERLEAVE(Interleave, false)
OMF_SIM_INTERLEAVE(DeInterleave, true)
#undef OMF_SIM_INTERLEAVE
#endif

}  // namespace AscendC
