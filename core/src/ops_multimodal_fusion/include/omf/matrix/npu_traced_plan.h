// Which tasks have traced code, and how a core divides its Unified Buffer for one. Pure host code.
#pragma once

#include "omf/matrix/npu_tiling.h"
#include "omf/matrix/strips.h"

namespace omf::matrix {

constexpr int32_t kMostTracedColumns = 4;  // independent ones, which take the code of one in turn
constexpr int32_t kLanesOnTiles = 128;     // that are solved again at once

// How the problems that need a rare step are solved again.
enum class Again : int32_t { kNever, kOnTiles, kTraced };

struct TracedCase {
  int32_t solver, settings[kMaxSettings];
  int32_t shapes[kMaxInputs + kMaxOutputs][2];
  int32_t program, work_bits;
  Again again;
  int32_t whole_program, whole_work_bits;  // for Again::kTraced
};

// Places are in floats. Transfers and rare steps borrow the work, which is idle by then.
struct TracedPlan {
  Task task;
  Share share;
  int32_t program, whole_program, columns;
  Again again;
  int32_t input_bytes[kMaxInputs], output_bytes;
  int32_t inputs[kMaxInputs], outputs[kMaxOutputs + 1], work, staged, end;
  int32_t scratch, blocks, tile, live_tiles;  // for Again::kOnTiles
};

constexpr bool is_case_of(const TracedCase& traced, const Plan& plan) {
  const Task& task = plan.task;
  bool is_same = traced.solver == task.solver && !task.real.is_given && plan.share.strips == 0 &&
                 columns_to_cut(task) <= kMostTracedColumns;
  for (int i = 0; i < kMaxSettings; ++i) is_same &= traced.settings[i] == task.settings[i];
  for (int i = 0; i < kMaxInputs + kMaxOutputs; ++i) {
    const Operand& x = i < kMaxInputs ? task.inputs[i] : task.outputs[i - kMaxInputs];
    const int32_t columns = x.is_cut ? std::min(x.columns, 1) : x.columns;
    is_same &= traced.shapes[i][0] == x.rows && traced.shapes[i][1] == columns;
  }
  return is_same;
}

namespace detail {

constexpr TracedPlan with_lanes(const TracedCase& traced, const Task& task, int32_t lanes) {
  const Plan moving = with_lanes(task, lanes, Transfers::kWhole);
  TracedPlan plan{};
  plan.task = task;
  plan.program = traced.program, plan.whole_program = traced.whole_program;
  plan.again = traced.again;
  plan.columns = std::max(columns_to_cut(task), 1);
  const auto take = [&](int32_t floats) { return (plan.end += floats) - floats; };
  int32_t offsets = 0;
  for (int i = 0; i < kMaxInputs; ++i) {
    plan.input_bytes[i] = moving.input_bytes[i];
    plan.inputs[i] = take(entries_of(task.inputs[i]) * lanes);
    offsets = std::max(offsets, (task.inputs[i].rows + 1) * lanes);
  }
  for (int i = 0; i < kMaxOutputs; ++i) {
    plan.outputs[i] = take(entries_of(task.outputs[i]) * lanes);
    offsets = std::max(offsets, entries_of(task.outputs[i]) * lanes);
  }
  plan.output_bytes = moving.output_bytes;
  plan.outputs[kMaxOutputs] = take(traced.again == Again::kNever ? 0 : plan.columns * lanes);
  plan.work = plan.end, plan.staged = plan.work + offsets;

  const int32_t whole = traced.whole_work_bits * kRepeat;
  int32_t work = std::max(offsets + moving.staged, std::max(traced.work_bits * lanes, whole) / 32);
  plan.tile = npu::kTileGranule, plan.live_tiles = 1;
  if (traced.again == Again::kOnTiles) {
    const Plan tiles = with_lanes(task, kLanesOnTiles, Transfers::kWhole);
    plan.scratch = tiles.scratch, plan.blocks = tiles.blocks, plan.tile = tiles.tile;
    plan.live_tiles = task.needs.live_tiles;
    work = std::max(work, tiles.scratch + tiles.blocks);
  }
  take(round_up(work, kLaneStep));
  return plan;
}

}  // namespace detail

// Each core keeps its share of the batch. A group has whole registers of lanes, or 0 if none fits.
constexpr TracedPlan plan_traced(const TracedCase& traced, const Plan& given,
                                 int64_t buffer_bytes) {
  const auto fits = [&](int32_t lanes) {
    const TracedPlan plan = detail::with_lanes(traced, given.task, lanes);
    int64_t bytes = plan.output_bytes + kFloatBytes * plan.end;
    for (const int32_t input : plan.input_bytes) bytes += input;
    return bytes + pool_bytes(plan.tile, plan.live_tiles) <= buffer_bytes &&
           plan.staged - plan.work <= kMaxGathered;
  };
  const int32_t lanes = lanes_of_groups(given.share.per_core, kRepeat, fits);
  TracedPlan plan = detail::with_lanes(traced, given.task, lanes);
  plan.share = given.share;
  plan.share.lanes = lanes;
  return plan;
}

}  // namespace omf::matrix
