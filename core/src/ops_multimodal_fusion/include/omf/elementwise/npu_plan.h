// Host side: the tiling of one elementwise call.
#pragma once

#include <stdexcept>
#include <string>

#include "omf/elementwise/npu_call.h"

namespace omf::engine {

// A resident tile takes no more of the buffer than a streamed operand's two, so it counts as one.
inline npu::Tiling tiling_of(const NpuKernel& kernel, const NpuCall& call,
                             const npu::Device& device) {
  const int live_tiles = kernel.live_tiles(call);
  const npu::Tiling tiling =
      npu::plan_elementwise(call.count, size_of(call.type), call.sources.count, live_tiles, device);
  if (call.count > 0 && tiling.tile == 0) {
    throw std::runtime_error(std::string(kernel.signature.name) + ": " +
                             std::to_string(live_tiles) + " live tiles do not fit");
  }
  return tiling;
}

}  // namespace omf::engine
