// The slots of the Unified Buffer that tiles and masks live in, shared out by counting owners.
#pragma once

#include "omf/npu/device.h"

#include "omf/elementwise/signature.h"
#include "omf/npu/launch.h"

namespace omf::npu {

class Slots {
 public:
  OMF_INLINE explicit Slots(int count) : free_count_(count) {
    for (int i = 0; i < count; ++i) free_[i] = static_cast<int8_t>(i);
  }
  OMF_INLINE int take() {
    if (free_count_ == 0) AscendC::Trap();  // the operator's tiling declares too few live tiles
    const int slot = free_[--free_count_];
    owners_[slot] = 1;
    return slot;
  }
  // Negative slots are the caller's own buffers, which are never written or reused.
  OMF_INLINE void share(int slot) {
    if (slot >= 0) ++owners_[slot];
  }
  OMF_INLINE void release(int slot) {
    if (slot >= 0 && --owners_[slot] == 0) free_[free_count_++] = static_cast<int8_t>(slot);
  }
  OMF_INLINE bool has_one_owner(int slot) const { return slot >= 0 && owners_[slot] == 1; }

 private:
  int8_t free_[kMaxLiveTiles] = {};
  int8_t owners_[kMaxLiveTiles] = {};
  int free_count_;
};

struct Pool {
  // `capacity` is a multiple of kTileGranule.
  OMF_INLINE Pool(AscendC::TPipe& pipe, int32_t capacity, int live_tiles)
      : tiles(live_tiles), masks(kMaskSlots), count(capacity), capacity_(capacity) {
    pipe.InitBuffer(tile_memory_, live_tiles * capacity * 4);
    pipe.InitBuffer(mask_memory_, (kMaskSlots + kMaskScratchBits) * capacity / 8);
  }

  OMF_INLINE ~Pool() {}

  OMF_INLINE int32_t capacity() const { return capacity_; }
  OMF_INLINE AscendC::LocalTensor<float> tile(int slot) {
    return slot < 0 ? inputs[~slot] : tile_memory_.Get<float>()[slot * capacity_];
  }
  // Slots from kMaskSlots on are scratch.
  OMF_INLINE AscendC::LocalTensor<uint8_t> mask(int slot) {
    return mask_memory_.Get<uint8_t>()[slot * capacity_ / 8];
  }

  Slots tiles;
  Slots masks;
  int32_t count;  // elements in use in each tile: a multiple of 64, which Compare needs
  AscendC::LocalTensor<float> inputs[engine::kMaxOperands];  // the slots ~0, ~1 and so on

 private:
  int32_t capacity_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> tile_memory_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> mask_memory_;
};

}  // namespace omf::npu
