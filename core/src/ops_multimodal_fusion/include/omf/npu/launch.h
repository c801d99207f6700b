// Plain data that passes from a binding to a kernel library, and on to the device.
#pragma once

#include <cstdint>

#include "omf/element.h"

namespace omf::npu {

// Tiles are multiples of this many elements: 512 bytes of a half type, where copies run fastest,
// and 32 bytes of a mask, the alignment that vector calls need.
constexpr int kTileGranule = 256;
constexpr int kMaskSlots = 6;
constexpr int kMaskScratchBits = 4;  // per element: any() widens each mask byte into two halves
constexpr int kMaxLiveTiles = 32;

struct Tiling {
  int64_t count;       // elements in all
  int32_t tile;        // elements in each tile but the last
  int32_t live_tiles;  // float tiles that the formula may hold at once
  int32_t cores;
};

constexpr int kMaxDimensions = 8;

// A copy between two layouts of one shape, in 16-bit words. The last dimension is the one that
// a single DMA call walks.
struct StridedCopy {
  int64_t sizes[kMaxDimensions];
  int64_t from_strides[kMaxDimensions];
  int64_t to_strides[kMaxDimensions];
  int64_t pieces;  // DMA calls in all
  int32_t piece;   // elements in each, at most
  int32_t element_words;
  int32_t cores;
};
constexpr int kCopyBufferBytes = 32 * 1024;

}  // namespace omf::npu

// What a kernel library with an aclnn API exports as omf_copy.
extern "C" {
using OmfCopy = void(const omf::npu::StridedCopy& copy, void* from, void* to, void* stream);
}
