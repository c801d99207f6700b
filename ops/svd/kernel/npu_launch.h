// A matrix that is alone on its core has a kernel of its own.
#pragma once

#include "omf/matrix/npu_group.h"

#include "kernel/npu_long.h"

namespace omf::op_svd {

__global__ __vector__ void long_kernel(GM_ADDR a, GM_ADDR long_factor, GM_ADDR s,
                                       GM_ADDR short_factor, Plan plan) {
  AscendC::TPipe pipe;
  const npu::UnsaturatedCasts casts;
  LongSolver solver(pipe, plan);
  solver.run(pipe, a, long_factor, s, short_factor);
}

inline void launch_solver(Tag<Solver> tag, const Launch& launch, void* stream) {
  const Task& task = launch.plan.task;
  if (!is_alone_on_core(task.inputs[in::kA])) return matrix::launch_solver(tag, launch, stream);
  uint8_t* const* outputs = launch.outputs;
  const auto cores = static_cast<uint32_t>(launch.plan.share.cores);
  long_kernel<<<cores, 0, stream>>>(launch.inputs[in::kA], outputs[long_factor_of(task)],
                                    outputs[out::kS], outputs[short_factor_of(task)], launch.plan);
}

}  // namespace omf::op_svd
