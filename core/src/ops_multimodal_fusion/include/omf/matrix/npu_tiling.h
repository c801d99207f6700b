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

// For a core's problems in the fewest groups that fit: a multiple of `step`, or 0 if none does.
template <class Fits>
constexpr int32_t lanes_of_groups(int64_t per_core, int32_t step, const Fits& fits_lanes) {
  using npu::divide_up;
  int32_t most = 0;
  while (most < per_core && fits_lanes(most + step)) most += step;
  return most ? int32_t(round_up(divide_up(per_core, divide_up(per_core, most)), step)) : 0;
}

// Spreads the batch over as many cores as get a block of lanes.
template <class Fits>
constexpr Share share_batch(int64_t count, int cores, const Fits& fits_lanes) {
  const int64_t per_core = round_up(npu::divide_up(count, cores), kLaneStep);
  return {count, per_core, int32_t(npu::divide_up(count, per_core)),
          lanes_of_groups(per_core, kLaneStep, fits_lanes)};
}

namespace detail {

// Whole operands take further copies of a matrix, in the queues and the scratch. In pieces, each
// of those has room for this many entries of every lane, or for one line.
constexpr int32_t kPiece = 128;

enum class Transfers { kWhole, kInPieces };

constexpr int32_t side_of(const Operand& x) { return std::max(x.rows, x.columns); }

constexpr Pieces pieces_of(const Operand& x) {
  const bool are_rows = x.rows == 1 || x.columns == 1 || x.across == 1;
  const int32_t lines = std::max(kPiece / (are_rows ? x.columns : x.rows), 1);
  return {lines < (are_rows ? x.rows : x.columns) ? lines : 0, are_rows};
}

constexpr Plan with_lanes(const Task& task, int32_t lanes, Transfers transfers) {
  constexpr int32_t kHalvesInBlock = 2 * kLaneStep;
  const bool is_whole = transfers == Transfers::kWhole;
  Plan plan{};
  plan.task = task;
  plan.scratch = task.needs.scratch * lanes;
  const auto bytes_for = [&](const Operand& operand, int32_t elements) {
    // An output's offsets, or swap_rows' three lines.
    plan.scratch = std::max({plan.scratch, elements, 3 * side_of(operand) * lanes});
    if (size_of(operand.type) == 2)
      plan.staged = std::max(plan.staged, round_up(elements, kRepeat));
    return round_up(elements, kRepeat) * size_of(operand.type);
  };
  for (int i = 0; i < kMaxInputs; ++i) {
    const Operand& x = task.inputs[i];
    const bool is_cut_up = !is_whole && entries_of(x) > kPiece;
    const int32_t piece = round_up(std::max(kPiece, side_of(x)), kHalvesInBlock);
    if (is_cut_up) plan.input_pieces[i] = pieces_of(x);
    plan.input_bytes[i] = bytes_for(x, (is_cut_up ? piece : entries_of(x)) * lanes);
  }
  for (const Operand& x : task.outputs) {  // a piece of an output is a few whole matrices
    const int32_t all = entries_of(x) * lanes, piece = std::max(entries_of(x), kPiece * lanes);
    const int32_t bytes = bytes_for(x, is_whole ? all : std::min(all, piece));
    plan.output_bytes = std::max(plan.output_bytes, bytes);
  }
  for (const Operand& x : task.outputs) {  // a narrower type than the queue's may fill it too
    bytes_for(x, std::min(entries_of(x) * lanes, plan.output_bytes / size_of(x.type)));
  }
  plan.scratch += kRepeat;  // Compare reads on to the end of a repeat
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

// Pieces take more calls, so they are for large matrices, where they halve the groups at least.
constexpr Plan make_plan(const Task& task, int64_t count, const npu::Device& device) {
  using detail::Transfers;
  const auto plan_with = [&](Transfers transfers) {
    const Share share = share_batch(count, device.cores, [&](int32_t lanes) {
      const Plan plan = detail::with_lanes(task, lanes, transfers);
      // The scratch is as large as all that is moved at once.
      return buffer_bytes(plan) <= device.buffer_bytes && plan.scratch <= kMaxGathered;
    });
    Plan plan = detail::with_lanes(task, share.lanes, transfers);
    plan.share = share;
    return plan;
  };
  const Plan whole = plan_with(Transfers::kWhole);
  if (whole.share.lanes > 0 && entries_of(task.inputs[0]) <= 2 * detail::kPiece) return whole;
  const Plan in_pieces = plan_with(Transfers::kInPieces);
  return in_pieces.share.lanes >= 2 * whole.share.lanes ? in_pieces : whole;
}

// A solver with a kernel of its own overloads this for its tag.
template <class Solver>
constexpr Plan plan_for(Tag<Solver>, const Task& task, int64_t count, const npu::Device& device) {
  return make_plan(task, count, device);
}

}  // namespace omf::matrix
