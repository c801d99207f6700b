// Host side: the program and the tiling of one elementwise call.
#pragma once

#include <stdexcept>
#include <string>

#include "omf/elementwise/npu_call.h"

namespace omf::engine {

// An operand or the result takes at most 8 bytes an element: two tiles of floats in a queue, or two
// of a half type and a widened one.
inline void plan(const NpuKernel& kernel, NpuCall& call, const npu::Device& device) {
  kernel.choose(call);
  const int64_t bits = 64 * (call.job.sources.count + 1) + call.program->work_bits;
  call.job.tiling = npu::plan_tiles(call.count, bits, device);
  if (call.count > 0 && call.job.tiling.tile == 0) {
    throw std::runtime_error(std::string(kernel.signature.name) + ": " + std::to_string(bits / 32) +
                             " tiles do not fit in the buffer");
  }
}

}  // namespace omf::engine
