// DataCopy and DataCopyPad.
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

}  // namespace AscendC

namespace omf_sim {

template <class T>
constexpr bool kCopyable = kWord<T> || kOneOf<T, int8_t, uint8_t, int64_t, uint64_t>;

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
template <class T>
__aicore__ inline Copy padded_copy(const AscendC::DataCopyExtParams& params, int64_t source_unit,
                                   int64_t destination_unit) {
  OMF_SIM_TYPES(DataCopyPad, kCopyable<T>);
  return {"DataCopyPad",
          sizeof(T),
          params.blockCount,
          params.blockLen,
          params.srcStride * source_unit,
          params.dstStride * destination_unit};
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

template <typename T>
__aicore__ inline void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
                                   const DataCopyExtParams& params,
                                   const DataCopyPadExtParams<T>& pad) {
  omf_sim::copy(omf_sim::padded_copy<T>(params, 1, 32), dst.view_, src.view_,
                {pad.isPad, pad.leftPadding, pad.rightPadding, omf_sim::bits_of(pad.paddingValue)});
}

template <typename T>
__aicore__ inline void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src,
                                   const DataCopyExtParams& params) {
  omf_sim::copy(omf_sim::padded_copy<T>(params, 32, 1), dst.view_, src.view_);
}

}  // namespace AscendC
