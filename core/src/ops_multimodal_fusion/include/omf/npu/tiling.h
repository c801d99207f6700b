// How elementwise work is cut across cores and buffers. Pure host code, free of ACL.
#pragma once

#include <algorithm>
#include <cstdint>

#include "omf/npu/launch.h"

namespace omf::npu {

struct Device {
  int cores;             // vector cores
  int64_t buffer_bytes;  // of one core's Unified Buffer that a kernel may use
};

constexpr int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }

// What one element of a tile takes in the buffer, in bits.
constexpr int64_t bits_per_element(int element_bytes, int inputs, int live_tiles) {
  const int queues = 2 * (inputs + 1) * element_bytes;  // each is double-buffered
  return 8 * (queues + 4 * live_tiles) + kMaskSlots + kMaskScratchBits;
}

// Equal tiles, dealt to the cores in turn. They are as large as the buffer allows, because each
// vector call has a fixed start-up cost, then shrunk so that every core gets as many.
// `bits` is what one element of a tile takes in the buffer.
constexpr Tiling plan_tiles(int64_t count, int64_t bits, const Device& device, int live_tiles = 0) {
  constexpr int64_t kSmallest = 4 * kTileGranule;  // below this, start-up outweighs another core
  const int64_t largest = 8 * device.buffer_bytes / bits / kTileGranule * kTileGranule;
  if (count == 0 || largest == 0) return {count, 0, live_tiles, 0};
  const int64_t rounds = divide_up(count, largest * device.cores);
  const int64_t even = divide_up(count, rounds * device.cores * kTileGranule) * kTileGranule;
  const int64_t tile = std::min(largest, std::max(even, kSmallest));
  const int64_t cores = std::min<int64_t>(device.cores, divide_up(count, tile));
  return {count, static_cast<int32_t>(tile), live_tiles, static_cast<int32_t>(cores)};
}

// The same for a kernel on `Tile`s, whose operands pass through double-buffered queues.
constexpr Tiling plan_elementwise(int64_t count, int element_bytes, int inputs, int live_tiles,
                                  const Device& device) {
  return plan_tiles(count, bits_per_element(element_bytes, inputs, live_tiles), device, live_tiles);
}

}  // namespace omf::npu
