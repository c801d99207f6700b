// How a batch of matrices is cut across vector cores, and how each divides its Unified Buffer.
// Pure host code.
#pragma once

#include <algorithm>

#include "omf/matrix/npu_plan.h"
#include "omf/npu/tiling.h"

namespace omf::matrix {

template <class T>
constexpr T round_up(T x, int32_t step) {
  return (x + step - 1) / step * step;
}

constexpr int64_t pool_bytes(int32_t tile, int32_t live_tiles) {
  return kFloatBytes * live_tiles * tile + (npu::kMaskSlots + npu::kMaskScratchBits) * tile / 8;
}

// Spreads the batch over as many cores as get a block of lanes, in the fewest groups that fit.
template <class Fits>
constexpr Share share_batch(int64_t count, int cores, const Fits& fits_lanes) {
  using npu::divide_up;
  const int64_t per_core = round_up(divide_up(count, cores), kLaneStep);
  int32_t max_lanes = 0;
  while (max_lanes < per_core && fits_lanes(max_lanes + kLaneStep)) max_lanes += kLaneStep;
  const int64_t even = max_lanes ? divide_up(per_core, divide_up(per_core, max_lanes)) : 0;
  return {count, per_core, int32_t(divide_up(count, per_core)), int32_t(round_up(even, kLaneStep))};
}

namespace detail {

// The most entries and the longest side of any operand.
struct Extent {
  int32_t entries = 0, side = 0;

  constexpr void include(const Operand& operand) {
    entries = std::max(entries, entries_of(operand));
    side = std::max({side, operand.rows, operand.columns});
  }
};

constexpr Plan with_lanes(const Task& task, int32_t lanes) {
  Plan plan{};
  plan.task = task;
  Extent extent;
  const auto bytes_for = [&](const Operand& operand) {
    extent.include(operand);
    const int32_t elements = round_up(entries_of(operand) * lanes, kRepeat);
    if (size_of(operand.type) == 2) plan.staged = std::max(plan.staged, elements);
    return elements * size_of(operand.type);
  };
  for (int i = 0; i < kMaxInputs; ++i) plan.input_bytes[i] = bytes_for(task.inputs[i]);
  for (const Operand& output : task.outputs) {
    plan.output_bytes = std::max(plan.output_bytes, bytes_for(output));
  }
  // An output's offsets, or swap_rows' three lines. Compare reads on to the end of a repeat.
  plan.scratch = std::max({extent.entries, 3 * extent.side, task.needs.scratch}) * lanes + kRepeat;
  plan.blocks = entries_in_lanes(task) * lanes + kRepeat;
  plan.tile = round_up(task.needs.tile * lanes, npu::kTileGranule);
  return plan;
}

}  // namespace detail

constexpr int64_t buffer_bytes(const Plan& plan) {
  int64_t bytes = plan.output_bytes + kFloatBytes * (plan.staged + plan.scratch + plan.blocks);
  for (const int32_t input : plan.input_bytes) bytes += input;
  return bytes + pool_bytes(plan.tile, plan.task.needs.live_tiles);
}

constexpr Plan make_plan(const Task& task, int64_t count, const npu::Device& device) {
  const Share share = share_batch(count, device.cores, [&](int32_t lanes) {
    const Plan plan = detail::with_lanes(task, lanes);
    // The scratch is as large as any operand.
    return buffer_bytes(plan) <= device.buffer_bytes && plan.scratch <= kMaxGathered;
  });
  Plan plan = detail::with_lanes(task, share.lanes);
  plan.share = share;
  return plan;
}

// A solver with a kernel of its own overloads this for its tag.
template <class Solver>
constexpr Plan plan_for(Tag<Solver>, const Task& task, int64_t count, const npu::Device& device) {
  return make_plan(task, count, device);
}

}  // namespace omf::matrix
