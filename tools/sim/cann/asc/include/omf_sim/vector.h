// The vector calls that compare, select, move or reduce lanes.
#pragma once

#include "omf_sim/tensor.h"

namespace omf_sim {

template <class T, class Bits>
constexpr bool kComparable = (kReal<T> || kSame<T, int32_t>) && kSame<Bits, uint8_t>;
template <class T, class Bits>
constexpr bool kSelectable = kReal<T> && kOneOf<Bits, uint8_t, uint16_t, uint32_t, uint64_t>;

// Either of the mask parameters of the vendor's reductions.
struct ReductionMask : Lanes {
  __aicore__ ReductionMask(int32_t count) : Lanes{uint64_t(count), nullptr} {}
  __aicore__ ReductionMask(const uint64_t bits[]) : Lanes{0, bits} {}
};

}  // namespace omf_sim

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };  // in omf_sim::Relation's order
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};

struct BrcbRepeatParams {
  __aicore__ BrcbRepeatParams() {}
  __aicore__ BrcbRepeatParams(uint16_t dstBlk, uint16_t dstRep)
      : dstBlkStride(dstBlk), dstRepStride(dstRep) {}

  uint16_t dstBlkStride = 1, dstRepStride = 8;
};

template <typename T, typename U>
__aicore__ inline void Compare(const LocalTensor<U>& dst, const LocalTensor<T>& src0,
                               const LocalTensor<T>& src1, CMPMODE cmpMode, uint32_t count) {
  OMF_SIM_TYPES(Compare, omf_sim::kComparable<T, U>);
  omf_sim::compare("Compare", omf_sim::kTypeOf<T>, omf_sim::Relation(cmpMode), dst.view_,
                   src0.view_, &src1.view_, 0, count);
}

#define OMF_SIM_COMPARE_SCALAR(Name)                                                    \
  template <typename T, typename U>                                                     \
  __aicore__ inline void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0,    \
                              const T src1Scalar, CMPMODE cmpMode, uint32_t count) {    \
    OMF_SIM_TYPES(Name, omf_sim::kComparable<T, U>);                                    \
    omf_sim::compare(#Name, omf_sim::kTypeOf<T>, omf_sim::Relation(cmpMode), dst.view_, \
                     src0.view_, nullptr, omf_sim::bits_of(src1Scalar), count);         \
  }
OMF_SIM_COMPARE_SCALAR(CompareScalar)
OMF_SIM_COMPARE_SCALAR(Compares)
#undef OMF_SIM_COMPARE_SCALAR

template <typename T, typename U>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                              const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                              SELMODE selMode, uint32_t count) {
  OMF_SIM_TYPES(Select, omf_sim::kSelectable<T, U>);
  omf_sim::select(omf_sim::kTypeOf<T>, selMode == SELMODE::VSEL_TENSOR_TENSOR_MODE, dst.view_,
                  selMask.view_, src0.view_, &src1.view_, 0, count);
}

template <typename T, typename U>
__aicore__ inline void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask,
                              const LocalTensor<T>& src0, T src1, SELMODE selMode, uint32_t count) {
  OMF_SIM_TYPES(Select, omf_sim::kSelectable<T, U>);
  omf_sim::select(omf_sim::kTypeOf<T>, selMode == SELMODE::VSEL_TENSOR_SCALAR_MODE, dst.view_,
                  selMask.view_, src0.view_, nullptr, omf_sim::bits_of(src1), count);
}

template <typename T>
__aicore__ inline void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                              const LocalTensor<uint32_t>& srcOffset, const uint32_t srcBaseOffset,
                              const uint32_t count) {
  OMF_SIM_TYPES(Gather, omf_sim::kWord<T>);
  omf_sim::gather(sizeof(T), dst.view_, src.view_, srcOffset.view_, srcBaseOffset, count);
}

template <typename T>
__aicore__ inline void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                            const int64_t repeatTime, const BrcbRepeatParams& repeatParams) {
  OMF_SIM_TYPES(Brcb, omf_sim::kWord<T>);
  omf_sim::broadcast_blocks(sizeof(T), dst.view_, src.view_, repeatTime,
                            {repeatParams.dstBlkStride, repeatParams.dstRepStride});
}

template <typename T>
__aicore__ inline void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                 const LocalTensor<T>& sharedTmpBuffer, const int32_t count) {
  OMF_SIM_TYPES(ReduceSum, omf_sim::kReal<T>);
  omf_sim::reduce_sum(omf_sim::kTypeOf<T>, dst.view_, src.view_, sharedTmpBuffer.view_, count);
}

template <typename T>
__aicore__ inline void WholeReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                      omf_sim::ReductionMask mask, const int32_t repeatTime,
                                      const int32_t dstRepStride, const int32_t srcBlkStride,
                                      const int32_t srcRepStride) {
  OMF_SIM_TYPES(WholeReduceSum, omf_sim::kReal<T>);
  omf_sim::reduce_repeats("WholeReduceSum", omf_sim::Op::kAdd, omf_sim::kTypeOf<T>, true, dst.view_,
                          src.view_,
                          {mask, repeatTime, {0, dstRepStride}, {srcBlkStride, srcRepStride}, {}});
}

#define OMF_SIM_WHOLE_REDUCE(Name, op)                                                       \
  template <typename T>                                                                      \
  __aicore__ inline void Name(                                                               \
      const LocalTensor<T>& dst, const LocalTensor<T>& src, omf_sim::ReductionMask mask,     \
      const int32_t repeatTime, const int32_t dstRepStride, const int32_t srcBlkStride,      \
      const int32_t srcRepStride, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {      \
    OMF_SIM_TYPES(Name, omf_sim::kReal<T>);                                                  \
    omf_sim::reduce_repeats(                                                                 \
        #Name, omf_sim::Op::op, omf_sim::kTypeOf<T>, order == ReduceOrder::ORDER_ONLY_VALUE, \
        dst.view_, src.view_,                                                                \
        {mask, repeatTime, {0, dstRepStride}, {srcBlkStride, srcRepStride}, {}});            \
  }
OMF_SIM_WHOLE_REDUCE(WholeReduceMax, kMax)
OMF_SIM_WHOLE_REDUCE(WholeReduceMin, kMin)
#undef OMF_SIM_WHOLE_REDUCE

}  // namespace AscendC
