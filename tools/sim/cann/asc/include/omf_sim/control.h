// The core's identity, its control register and its scalar cache.
#pragma once

#include "omf_sim/copy.h"
#include "omf_sim/operands.h"

// A kernel runs on vector cores, however it is marked.
#define KERNEL_TASK_TYPE_DEFAULT(type)
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)

namespace omf_sim {

template <int First, int Last>
constexpr bool kControlBit =
    First == Last && (First == 48 || (kIs3510 && (First == 59 || First == 60)));

}  // namespace omf_sim

namespace AscendC {

__aicore__ inline int64_t GetBlockIdx() { return omf_sim::block_index(); }
__aicore__ inline int64_t GetBlockNum() { return omf_sim::block_count(); }
__aicore__ inline int64_t GetSubBlockIdx() { return 0; }
__aicore__ inline int64_t GetSubBlockNum() { return 1; }
__aicore__ inline int64_t GetTaskRatio() { return 1; }
__aicore__ inline int64_t GetSystemCycle() { return omf_sim::elapsed_cycles(); }
__aicore__ inline void Trap() { omf_sim::trap(); }

__aicore__ inline void InitSocState() {
  SetMaskNorm();
  ResetMask();
  DisableDmaAtomic();
}

#define OMF_SIM_CONTROL_BIT(Name) \
  static_assert(omf_sim::kControlBit<startBit, endBit>, #Name ": bit 48, or 59 or 60 on dav-3510")
template <int8_t startBit, int8_t endBit>
__aicore__ inline void SetCtrlSpr(int64_t value) {
  OMF_SIM_CONTROL_BIT(SetCtrlSpr);
  omf_sim::set_control_bit(startBit, value);
}
template <int8_t startBit, int8_t endBit>
__aicore__ inline int64_t GetCtrlSpr() {
  OMF_SIM_CONTROL_BIT(GetCtrlSpr);
  return omf_sim::control_bit(startBit);
}
template <int8_t startBit, int8_t endBit>
__aicore__ inline void ResetCtrlSpr() {
  SetCtrlSpr<startBit, endBit>(startBit == 60);
}
#undef OMF_SIM_CONTROL_BIT

enum class CacheLine : uint8_t { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst : uint8_t { CACHELINE_ALL, CACHELINE_OUT };

template <typename T, CacheLine entireType, DcciDst = DcciDst::CACHELINE_OUT>
__aicore__ inline void DataCacheCleanAndInvalid(const GlobalTensor<T>& dst) {
  omf_sim::clean_cache(entireType == CacheLine::SINGLE_CACHE_LINE ? &dst.view_ : nullptr);
}

// Scalar accesses finish at once here.
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
template <MemDsbT>
__aicore__ inline void DataSyncBarrier() {}

template <typename T>
__aicore__ inline T ReadGmByPassDCache(__gm__ T* address) {
  T value;
  omf_sim::get_value(omf_sim::Global{address}, 0, &value, sizeof value, false);
  return value;
}
template <typename T>
__aicore__ inline void WriteGmByPassDCache(__gm__ T* address, T value) {
  omf_sim::set_value(omf_sim::Global{address}, 0, &value, sizeof value, false);
}

}  // namespace AscendC
