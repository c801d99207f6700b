// Which NPU solver takes a shape, and how it divides a core's Unified Buffer. Pure host code.
#pragma once

#include <algorithm>

#include "kernel/npu_task.h"
#include "omf/matrix/npu_tiling.h"

namespace omf::svd {

// Here m >= n. The rule ignores the factors, so that svdvals gives the bits of svd.
constexpr Option solver_for(int32_t m, int32_t n) {
  return m <= kMaxLaneRows && m * n <= kMaxNpuSide * kMaxNpuSide ? kInLanes : kAlone;
}

// The room after A holds V, and later the long factor as it is completed. The lines and the unit
// come last.
constexpr matrix::Needs needs_in_lanes(int32_t m, int32_t n, int32_t long_columns) {
  const int32_t long_size = m * long_columns;
  const int32_t spare = long_size ? std::max(n * n, long_size + 3 * m - m * n) : 0;
  return {spare + kLines * std::max(n, long_columns) + 1, kLiveTiles, std::max(n / 2, 1),
          std::max(n + m * (n / 2), long_size)};
}

// A matrix that is alone solves its triangle in lanes.
constexpr matrix::Needs needs_of(int32_t m, int32_t n, int32_t long_columns) {
  if (solver_for(m, n) == kInLanes) return needs_in_lanes(m, n, long_columns);
  return needs_in_lanes(n, n, std::min(n, long_columns));
}

constexpr matrix::Plan make_plan(const matrix::Task& task, int64_t count,
                                 const npu::Device& device) {
  using matrix::kLaneStep, matrix::kRepeat;
  if (task.options == kInLanes) return matrix::make_plan(task, count, device);
  const matrix::Operand& a = task.inputs[kMatrix];
  const int32_t triangle = (a.columns * a.columns + task.needs.blocks) * kLaneStep + kRepeat;
  matrix::Plan plan{};
  plan.task = task;
  plan.input_bytes[kMatrix] = plan.output_bytes = kChunk * size_of(a.type);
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

}  // namespace omf::svd
