// The names that the register calls had under MicroAPI, which the vendor still accepts.
#pragma once

#include "omf_sim/reg/lanes.h"
#include "omf_sim/reg/masks.h"
#include "omf_sim/reg/memory.h"

namespace AscendC::Reg {

#define OMF_SIM_FORWARD(Former, parameters, ...)                                                  \
  template <OMF_SIM_UNWRAP parameters class... A>                                                 \
  __aicore__ inline auto Former(A&&... a) -> decltype(Reg::__VA_ARGS__(static_cast<A&&>(a)...)) { \
    return Reg::__VA_ARGS__(static_cast<A&&>(a)...);                                              \
  }
// One overload for each way in which template arguments mix types and values.
#define OMF_SIM_FORMERLY(Name, Former)                                      \
  OMF_SIM_FORWARD(Former, (int&..., ), Name)                                \
  OMF_SIM_FORWARD(Former, (auto V, ), Name<V>)                              \
  OMF_SIM_FORWARD(Former, (class T, class... U, ), Name<T, U...>)           \
  OMF_SIM_FORWARD(Former, (class T, auto V, auto... W, ), Name<T, V, W...>) \
  OMF_SIM_FORWARD(Former, (class T, class U, auto V, auto... W, ), Name<T, U, V, W...>)

// clang-format off
OMF_SIM_FORMERLY(LoadAlign,            DataCopy)
OMF_SIM_FORMERLY(StoreAlign,           DataCopy)
OMF_SIM_FORMERLY(LoadUnAlignPre,       DataCopyUnAlignPre)
OMF_SIM_FORMERLY(LoadUnAlign,          DataCopyUnAlign)
OMF_SIM_FORMERLY(StoreUnAlign,         DataCopyUnAlign)
OMF_SIM_FORMERLY(StoreUnAlignPost,     DataCopyUnAlignPost)
OMF_SIM_FORMERLY(Gather,               DataCopyGather)
OMF_SIM_FORMERLY(GatherB,              DataCopyGatherB)
OMF_SIM_FORMERLY(Scatter,              DataCopyScatter)
OMF_SIM_FORMERLY(Move,                 Copy)
OMF_SIM_FORMERLY(Squeeze,              GatherMask)
OMF_SIM_FORMERLY(Unsqueeze,            PrefixSum)
OMF_SIM_FORMERLY(Compares,             CompareScalar)
OMF_SIM_FORMERLY(MulAddDst,            Mula)
OMF_SIM_FORMERLY(MulDstAdd,            FusedMulDstAdd)
OMF_SIM_FORMERLY(MulsCast,             FusedMulsCast)
OMF_SIM_FORMERLY(AbsSub,               FusedAbsSub)
OMF_SIM_FORMERLY(ExpSub,               FusedExpSub)
OMF_SIM_FORMERLY(Add,                  AddCarryOut)
OMF_SIM_FORMERLY(Sub,                  SubCarryOut)
OMF_SIM_FORMERLY(AddC,                 AddCarryOuts)
OMF_SIM_FORMERLY(SubC,                 SubCarryOuts)
OMF_SIM_FORMERLY(Not,                  MaskNot)
OMF_SIM_FORMERLY(And,                  MaskAnd)
OMF_SIM_FORMERLY(Or,                   MaskOr)
OMF_SIM_FORMERLY(Xor,                  MaskXor)
OMF_SIM_FORMERLY(Move,                 MaskMov)
OMF_SIM_FORMERLY(Select,               MaskSel)
OMF_SIM_FORMERLY(Pack,                 MaskPack)
OMF_SIM_FORMERLY(UnPack,               MaskUnPack)
OMF_SIM_FORMERLY(Interleave,           MaskInterleave)
OMF_SIM_FORMERLY(DeInterleave,         MaskDeInterleave)
// clang-format on

#define OMF_SIM_REDUCTION(Former, ...)                                                            \
  OMF_SIM_FORWARD(Former, (class T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, ), \
                  __VA_ARGS__)
OMF_SIM_REDUCTION(ReduceMax, Reduce<ReduceType::MAX, T, T, mode>)
OMF_SIM_REDUCTION(ReduceMin, Reduce<ReduceType::MIN, T, T, mode>)
OMF_SIM_REDUCTION(ReduceSumWithDataBlock, ReduceDataBlock<ReduceType::SUM, T, mode>)
OMF_SIM_REDUCTION(ReduceMaxWithDataBlock, ReduceDataBlock<ReduceType::MAX, T, mode>)
OMF_SIM_REDUCTION(ReduceMinWithDataBlock, ReduceDataBlock<ReduceType::MIN, T, mode>)
OMF_SIM_REDUCTION(PairReduceSum, PairReduceElem<PairReduce::SUM, T, mode>)
OMF_SIM_FORWARD(ReduceSum,
                (class T = DefaultType, class U = DefaultType,
                 MaskMergeMode mode = MaskMergeMode::ZEROING, ),
                Reduce<ReduceType::SUM, T, U, mode>)

}  // namespace AscendC::Reg
