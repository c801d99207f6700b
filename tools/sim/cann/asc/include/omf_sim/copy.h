// DataCopy and DataCopyPad, and the modes that change them.
#pragma once

#include "omf_sim/tensor.h"

namespace AscendC {

struct DataCopyParams {
  __aicore__ DataCopyParams() {}
  __aicore__ DataCopyParams(uint16_t count, uint16_t len, uint16_t srcGap, uint16_t dstGap)
      : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap) {}

  uint16_t blockCount = 1, blockLen = 0, srcStride = 0, dstStride = 0;
};

struct DataCopyExtParams {
#if __NPU_ARCH__ == 3510
  using Gap_ = int64_t;
#else
  using Gap_ = uint32_t;
#endif
  __aicore__ DataCopyExtParams() {}
  __aicore__ DataCopyExtParams(uint16_t count, uint32_t len, Gap_ srcGap, Gap_ dstGap,
                               uint32_t reserved)
      : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap), rsv(reserved) {}

  uint16_t blockCount = 1;
  uint32_t blockLen = 0;
  Gap_ srcStride = 0, dstStride = 0;
  uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
  __aicore__ DataCopyPadExtParams() {}
  __aicore__ DataCopyPadExtParams(bool pad, uint8_t left, uint8_t right, T value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  T paddingValue = 0;
};

struct DataCopyPadParams {
  __aicore__ DataCopyPadParams() {}
  __aicore__ DataCopyPadParams(bool pad, uint8_t left, uint8_t right, uint64_t value)
      : isPad(pad), leftPadding(left), rightPadding(right), paddingValue(value) {}

  bool isPad = false;
  uint8_t leftPadding = 0, rightPadding = 0;
  uint64_t paddingValue = 0;
};

enum class PaddingMode : uint8_t { Normal, Compact };

}  // namespace AscendC

namespace omf_sim {

template <class T>
constexpr bool kCopyable = kTypeOf<T> != Type::kOther || kSame<T, double>;

template <class T>
__aicore__ inline Copy block_copy(const AscendC::DataCopyParams& params) {
  OMF_SIM_TYPES(DataCopy, kCopyable<T>);
  return {"DataCopy",
          sizeof(T),
          params.blockCount,
          params.blockLen * 32,
          params.srcStride * 32,
          params.dstStride * 32};
}

// As on the chip, the length is rounded down to whole blocks.
template <class T>
__aicore__ inline Copy block_copy(uint32_t count) {
  OMF_SIM_TYPES(DataCopy, kCopyable<T>);
  return {"DataCopy", sizeof(T), 1, int64_t(count * sizeof(T) / 32 * 32), 0, 0};
}

// Gaps count bytes in global memory and blocks in the Unified Buffer.
template <class T, AscendC::PaddingMode Mode, class Params>
__aicore__ inline Copy padded_copy(const Params& params, int64_t source_unit,
                                   int64_t destination_unit) {
  OMF_SIM_TYPES(DataCopyPad, kCopyable<T>);
  constexpr bool kCompact = Mode == AscendC::PaddingMode::Compact;
  static_assert(kIs3510 || !kCompact, "DataCopyPad: only dav-3510 has the compact mode");
  return {"DataCopyPad",
          sizeof(T),
          params.blockCount,
          params.blockLen,
          params.srcStride * source_unit,
          params.dstStride * destination_unit,
          kCompact};
}

}  // namespace omf_sim

namespace AscendC {

#define OMF_SIM_DATA_COPY(Extent)                                                        \
  template <typename T>                                                                  \
  __aicore__ inline void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, \
                                  Extent extent) {                                       \
    omf_sim::copy(omf_sim::block_copy<T>(extent), dst.view_, src.view_, {});             \
  }                                                                                      \
  template <typename T>                                                                  \
  __aicore__ inline void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, \
                                  Extent extent) {                                       \
    omf_sim::copy(omf_sim::block_copy<T>(extent), dst.view_, src.view_);                 \
  }                                                                                      \
  template <typename T>                                                                  \
  __aicore__ inline void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src,  \
                                  Extent extent) {                                       \
    omf_sim::copy(omf_sim::block_copy<T>(extent), dst.view_, src.view_);                 \
  }
OMF_SIM_DATA_COPY(const uint32_t)
OMF_SIM_DATA_COPY(const DataCopyParams&)
#undef OMF_SIM_DATA_COPY

#define OMF_SIM_DATA_COPY_PAD(Params, PadParams)                                             \
  template <typename T, PaddingMode mode = PaddingMode::Normal>                              \
  __aicore__ inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,  \
                                     const Params& params, const PadParams& pad) {           \
    omf_sim::copy(                                                                           \
        omf_sim::padded_copy<T, mode>(params, 1, 32), dst.view_, src.view_,                  \
        {pad.isPad, pad.leftPadding, pad.rightPadding, omf_sim::bits_of(pad.paddingValue)}); \
  }                                                                                          \
  template <typename T, PaddingMode mode = PaddingMode::Normal>                              \
  __aicore__ inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,  \
                                     const Params& params) {                                 \
    omf_sim::copy(omf_sim::padded_copy<T, mode>(params, 32, 1), dst.view_, src.view_);       \
  }
OMF_SIM_DATA_COPY_PAD(DataCopyExtParams, DataCopyPadExtParams<T>)
OMF_SIM_DATA_COPY_PAD(DataCopyParams, DataCopyPadParams)
#undef OMF_SIM_DATA_COPY_PAD

template <typename T>
__aicore__ inline void SetPadValue(T paddingValue) {
  omf_sim::set_pad_value(omf_sim::bits_of(paddingValue));
}

#define OMF_SIM_ATOMIC(Name, op)                                     \
  template <typename T>                                              \
  __aicore__ inline void Name() {                                    \
    OMF_SIM_OFFERS(Name, T, common | i8 | bf16, common | i8 | bf16); \
    omf_sim::set_atomic(omf_sim::Op::op, omf_sim::kTypeOf<T>);       \
  }
OMF_SIM_ATOMIC(SetAtomicAdd, kAdd)
OMF_SIM_ATOMIC(SetAtomicMax, kMax)
OMF_SIM_ATOMIC(SetAtomicMin, kMin)
#undef OMF_SIM_ATOMIC
__aicore__ inline void DisableDmaAtomic() {
  omf_sim::set_atomic(omf_sim::Op::kMove, omf_sim::Type::kOther);
}
__aicore__ inline void SetAtomicNone() { DisableDmaAtomic(); }

}  // namespace AscendC
