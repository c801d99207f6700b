// Sums, maxima and minima: of pairs, of blocks, of repeats and of whole tensors.
#pragma once

#include "omf_sim/operands.h"

namespace AscendC {

enum class ReduceType : uint8_t { SUM, MAX, MIN };
// In omf_sim::Outputs' order.
enum class ReduceOrder : uint8_t {
  ORDER_VALUE_INDEX,
  ORDER_INDEX_VALUE,
  ORDER_ONLY_VALUE,
  ORDER_ONLY_INDEX
};

}  // namespace AscendC

namespace omf_sim {

template <class T>
__aicore__ inline Reduction reduction(const char* call, AscendC::ReduceType type, Outputs outputs) {
  if (type == AscendC::ReduceType::SUM) return {call, Op::kAdd, kTypeOf<T>};
  return {call, type == AscendC::ReduceType::MAX ? Op::kMax : Op::kMin, kTypeOf<T>, outputs};
}

}  // namespace omf_sim

namespace AscendC {

#define OMF_SIM_REDUCE_GROUPS(Name, parameters, type, group, on_3510, mask_and_repeats)           \
  template <OMF_SIM_UNWRAP parameters, bool isSetMask = true>                                     \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,               \
                              OMF_SIM_UNWRAP mask_and_repeats, const int32_t dstRepStride,        \
                              const int32_t srcBlkStride, const int32_t srcRepStride,             \
                              ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {               \
    OMF_SIM_OFFERS(Name, T, reals, on_3510);                                                      \
    const bool indexes = omf_sim::Group::group == omf_sim::Group::kRepeat;                        \
    const auto outputs = indexes ? omf_sim::Outputs(order) : omf_sim::Outputs::kValue;            \
    omf_sim::reduce_groups(                                                                       \
        omf_sim::reduction<T>(#Name, type, outputs), omf_sim::Group::group, dst.view_, src.view_, \
        omf_sim::extent(isSetMask, mask, repeatTime, omf_sim::Stride{0, dstRepStride},            \
                        {srcBlkStride, srcRepStride}));                                           \
  }
#define OMF_SIM_MASK_FIRST (omf_sim::Mask mask, const int32_t repeatTime)
#define OMF_SIM_MASK_LAST (const int32_t repeatTime, omf_sim::Mask mask)
#define OMF_SIM_REDUCE(Name, group, on_3510)                                                     \
  OMF_SIM_REDUCE_GROUPS(Name, (ReduceType type, typename T, typename = T), type, group, on_3510, \
                        OMF_SIM_MASK_FIRST)
// The names before CANN 9.1.
#define OMF_SIM_OLD_REDUCE(Name, type, group, on_3510, ORDER) \
  OMF_SIM_REDUCE_GROUPS(Name, (typename T), ReduceType::type, group, on_3510, OMF_SIM_##ORDER)

// clang-format off
OMF_SIM_REDUCE(ReducePairElem,  kPair,   reals)
OMF_SIM_REDUCE(ReduceDataBlock, kBlock,  reals)
OMF_SIM_REDUCE(ReduceRepeat,    kRepeat, words & ~bf16)
OMF_SIM_OLD_REDUCE(PairReduceSum,  SUM, kPair,   reals,             MASK_LAST)
OMF_SIM_OLD_REDUCE(BlockReduceSum, SUM, kBlock,  reals,             MASK_LAST)
OMF_SIM_OLD_REDUCE(BlockReduceMax, MAX, kBlock,  reals,             MASK_LAST)
OMF_SIM_OLD_REDUCE(BlockReduceMin, MIN, kBlock,  reals,             MASK_LAST)
OMF_SIM_OLD_REDUCE(WholeReduceSum, SUM, kRepeat, reals | i32 | u32, MASK_FIRST)
OMF_SIM_OLD_REDUCE(WholeReduceMax, MAX, kRepeat, words & ~bf16,     MASK_FIRST)
OMF_SIM_OLD_REDUCE(WholeReduceMin, MIN, kRepeat, words & ~bf16,     MASK_FIRST)
// clang-format on

#define OMF_SIM_REDUCE_ALL_FORM(Name, type, on_3510, tail, extent)                            \
  template <typename T, bool isSetMask = true>                                                \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src,           \
                              const LocalTensor<T>& sharedTmpBuffer, OMF_SIM_UNWRAP tail,     \
                              bool calIndex = false) {                                        \
    OMF_SIM_OFFERS(Name, T, reals, on_3510);                                                  \
    const auto outputs = calIndex ? omf_sim::Outputs::kValueIndex : omf_sim::Outputs::kValue; \
    omf_sim::reduce_all(omf_sim::reduction<T>(#Name, ReduceType::type, outputs), dst.view_,   \
                        src.view_, sharedTmpBuffer.view_, extent);                            \
  }
#define OMF_SIM_REDUCE_ALL(...)                                                                  \
  OMF_SIM_REDUCE_ALL_FORM(__VA_ARGS__, (const int32_t count), omf_sim::extent(isSetMask, count)) \
  OMF_SIM_REDUCE_ALL_FORM(                                                                       \
      __VA_ARGS__, (omf_sim::Mask mask, const int32_t repeatTime, const int32_t srcRepStride),   \
      omf_sim::extent(true, mask, repeatTime, omf_sim::Stride{}, {1, srcRepStride}))
OMF_SIM_REDUCE_ALL(ReduceSum, SUM, reals | b64)
OMF_SIM_REDUCE_ALL(ReduceMax, MAX, all & ~(b8 | bf16))
OMF_SIM_REDUCE_ALL(ReduceMin, MIN, all & ~(b8 | bf16))

// The result of the last ReduceSum in count form.
template <typename T>
__aicore__ inline T GetReduceRepeatSumSpr() {
  OMF_SIM_OFFERS(GetReduceRepeatSumSpr, T, reals, reals);
  T sum;
  omf_sim::last_sum(&sum, sizeof sum);
  return sum;
}
template <typename T>
__aicore__ inline T GetAccVal() {
  return GetReduceRepeatSumSpr<T>();
}

}  // namespace AscendC
