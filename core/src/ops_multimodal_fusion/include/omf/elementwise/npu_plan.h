// Host side: the tiling of one elementwise call.
#pragma once

#include <stdexcept>
#include <string>

#include "omf/elementwise/npu_call.h"

namespace omf::engine {

// A resident tile takes no more of the buffer than a streamed operand's two, so it counts as one.
inline npu::Tiling checked_tiling(const char* name, int64_t count, Element type, int operands,
                                  int live_tiles, const npu::Device& device) {
  const npu::Tiling tiling =
      npu::plan_elementwise(count, size_of(type), operands, live_tiles, device);
  if (live_tiles > npu::kMaxLiveTiles || (count > 0 && tiling.tile == 0)) {
    throw std::runtime_error(std::string(name) + ": " + std::to_string(live_tiles) +
                             " live tiles do not fit");
  }
  return tiling;
}

inline npu::Tiling tiling_of(const NpuKernel& kernel, const NpuCall& call,
                             const npu::Device& device) {
  return checked_tiling(kernel.signature.name, call.count, call.type, call.sources.count,
                        kernel.live_tiles(call), device);
}

}  // namespace omf::engine
