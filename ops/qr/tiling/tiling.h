// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "kernel/choice.h"
#include "omf/matrix/npu_tiling.h"

namespace omf::op_qr {

using matrix::Needs, matrix::Tag, matrix::Task;

// Adds up blocks. A problem that is alone pads their rows.
class Room {
 public:
  constexpr explicit Room(const Task& task)
      : step_(!is_alone(task) ? 1
              : task.on_npu   ? matrix::kLaneStep
                              : kCpuRowStep) {}

  constexpr int32_t of(int32_t rows, int32_t columns) const {
    return rows * matrix::round_up(columns, step_);
  }

 private:
  int32_t step_;
};

// What Reflectors takes, and Q.
constexpr int32_t room_for_factors(const Task& task) {
  const int32_t n = task.inputs[in::kA].rows, m = task.inputs[in::kA].columns;
  const int32_t of_q = task.outputs[out::kQ].rows;
  const Room room(task);
  return room.of(3, n) + room.of(1, std::max({m, n, task.inputs[in::kB].columns})) +
         room.of(is_alone(task) ? std::min(of_q, kStrip) : of_q, m);
}

// What the inputs' padding adds.
constexpr int32_t room_for_padding(const Task& task) {
  const matrix::Operand &a = task.inputs[in::kA], &b = task.inputs[in::kB];
  return (a.rows + b.columns) * (Room(task).of(1, a.columns) - a.columns);
}

constexpr Needs with_group(Needs needs, const Task& task) {
  if (is_alone(task)) needs.group = 1;
  return needs;
}

constexpr Needs needs_of(Tag<Factor>, const Task& task) {
  const int32_t shifts = Room(task).of(1, task.inputs[in::kA].rows);
  return with_group({room_for_factors(task) + room_for_padding(task) + shifts, 14}, task);
}

constexpr Needs needs_of(Tag<InvertTriangle>, const Task& task) {
  return {entries_of(task.inputs[in::kUpper])};
}

// The pivots, two lines to estimate with, the rank, the shifts, x, and what LeastNorm takes.
constexpr Needs needs_of(Tag<LeastSquares>, const Task& task) {
  const int32_t n = task.inputs[in::kA].rows, p = std::min(n, task.inputs[in::kA].columns);
  const int32_t k = task.outputs[out::kX].columns;
  const Room room(task);
  const int32_t least_norm = room.of(p + k, n + 1);
  const int32_t own = room.of(3, n) + room.of(1, 1) + room.of(1 + n, k) + least_norm;
  return with_group({.blocks = room_for_factors(task) + room_for_padding(task) + own,
                     .live_tiles = 26,
                     .scratch = 3 * (n + 1),
                     .seldom_used = p < n ? 0 : least_norm,
                     .set_up = p + 3},
                    task);
}

// A problem that is alone has a core to itself, which `lanes` of 0 says that it does not fit.
constexpr matrix::Plan plan_either_way(const Task& task, int64_t count, const npu::Device& device) {
  if (!is_alone(task)) return matrix::make_plan(task, count, device);
  const int32_t size = size_of(task.inputs[in::kA].type);
  matrix::Plan plan{};
  plan.task = task;
  plan.input_bytes[in::kA] = plan.input_bytes[in::kB] = plan.output_bytes = kChunk * size;
  plan.staged = size == 2 ? kChunk : 0;
  plan.scratch = kScratch + kTables;
  plan.blocks = matrix::round_up(entries_in_lanes(task), matrix::kLaneStep) + matrix::kRepeat;
  plan.tile = npu::kTileGranule;
  const int64_t per_core = npu::divide_up(count, device.cores);
  const bool fits =
      buffer_bytes(plan) <= device.buffer_bytes && task.inputs[in::kB].columns <= kMostLines;
  plan.share = {count, per_core, int32_t(npu::divide_up(count, per_core)), fits ? 1 : 0};
  return plan;
}

constexpr auto plan_for(Tag<Factor>, const Task& task, int64_t count, const npu::Device& device) {
  return plan_either_way(task, count, device);
}

constexpr auto plan_for(Tag<LeastSquares>, const Task& task, int64_t count,
                        const npu::Device& device) {
  return plan_either_way(task, count, device);
}

}  // namespace omf::op_qr
