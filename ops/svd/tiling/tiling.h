// The room that each method takes, and how a matrix that is alone divides a core's Unified Buffer.
#pragma once

#include <algorithm>

#include "kernel/choice.h"
#include "omf/matrix/npu_tiling.h"

namespace omf::op_svd {

using matrix::Needs, matrix::Tag, matrix::Task;

// The room after A holds R, and later the long factor as it is completed. The lines and the unit
// come last.
constexpr Needs needs_on_npu(int32_t m, int32_t n, int32_t long_columns) {
  const int32_t long_size = m * long_columns;
  const int32_t spare = long_size ? std::max(n * n, long_size + 3 * m - m * n) : 0;
  return {spare + kLines * std::max(n, long_columns) + 1, kLiveTiles, std::max(n / 2, 1),
          std::max({n + m * (n / 2), m * n, long_size})};
}

constexpr Needs needs_on_cpu(const Task& task, int32_t long_columns) {
  const matrix::Operand& a = task.inputs[in::kA];
  const int32_t m = a.rows, n = a.columns, lanes = 32 / size_of(a.type);
  const CpuMethod method = cpu_method_for(task);
  Needs needs{0};
  if (method != CpuMethod::kInLanes) needs.group = method == CpuMethod::kLapack ? 1 : lanes;
  // Two squares and the values; and for a tall matrix, the QR and a line of its long factor.
  if (method == CpuMethod::kInLanes)
    needs.blocks = n * (2 * n + 4 + long_columns) + std::max(m, long_columns);
  return needs;
}

// On the NPU a matrix that is alone solves its triangle in lanes.
constexpr Needs needs_of(Tag<Solver>, const Task& task) {
  const matrix::Operand& a = task.inputs[in::kA];
  const int32_t n = a.columns, long_columns = task.outputs[long_factor_of(task)].columns;
  if (!task.on_npu) return needs_on_cpu(task, long_columns);
  if (is_alone_on_core(a)) return needs_on_npu(n, n, std::min(n, long_columns));
  return needs_on_npu(a.rows, n, long_columns);
}

// Beside the inputs: the right vectors, the values and two squares.
constexpr Needs needs_of(Tag<NearestRotation>, const Task& task) {
  const int32_t n = task.inputs[in::kA].rows;
  return {3 * n * n + n};
}

constexpr matrix::Plan plan_for(Tag<Solver>, const Task& task, int64_t count,
                                const npu::Device& device) {
  using matrix::kLaneStep, matrix::kRepeat;
  const matrix::Operand& a = task.inputs[in::kA];
  if (!is_alone_on_core(a)) return matrix::make_plan(task, count, device);
  const int32_t triangle = (a.columns * a.columns + task.needs.blocks) * kLaneStep + kRepeat;
  matrix::Plan plan{};
  plan.task = task;
  plan.input_bytes[in::kA] = plan.output_bytes = kChunk * size_of(a.type);
  plan.staged = size_of(a.type) == 2 ? kChunk : 0;
  plan.scratch = kChunk + kSumRoom;
  // While the matrix moves in or out, the triangle's room holds offsets.
  plan.blocks = matrix::round_up(a.rows, kRepeat) * a.columns + std::max(triangle, 2 * kChunk);
  plan.tile = npu::kTileGranule;
  const int64_t per_core = npu::divide_up(count, device.cores);
  plan.share = {count, per_core, int32_t(npu::divide_up(count, per_core)),
                buffer_bytes(plan) <= device.buffer_bytes ? kLaneStep : 0};
  return plan;
}

}  // namespace omf::op_svd
