// How a batch is cut across vector cores, and how each divides its Unified Buffer. Pure host code.
#pragma once

#include <algorithm>

#include "omf/npu/tiling.h"
#include "tiling/plan.h"

namespace omf::svd {

constexpr int32_t kMaxGathered = 255 * kRepeat;  // by one Gather on dav-2201

enum class Factors { kNone, kReduced, kFull };

// Dense matrices, at least one and none empty, with m and n at most kMaxNpuSide.
struct Problem {
  int64_t count;
  int32_t m, n;
  bool column_major;
  Element type;
  Factors factors;
};

namespace detail {

template <class T>
constexpr T round_up(T x, int32_t step) {
  return (x + step - 1) / step * step;
}

constexpr Plan with_lanes(Plan plan, int32_t lanes) {
  const int32_t m = plan.rows, n = plan.columns, long_size = m * plan.long_columns;
  plan.lanes = lanes;
  plan.input = round_up(m * n * lanes, kRepeat);
  plan.output = round_up(std::max(long_size, n) * lanes, kRepeat);
  plan.staged = plan.type == Element::kFloat32 ? 0 : std::max(plan.input, plan.output);
  // Products of entries, and later the long factor. Tiles and Compare read on to the end of a
  // repeat, from any block of the scratch or of a line.
  plan.scratch = std::max({m * n, n + m * (n / 2), long_size}) * lanes + kRepeat;
  plan.line = std::max(n, plan.long_columns) * lanes + kRepeat;
  // A above V, and later room to complete the long factor.
  plan.matrices = (long_size ? std::max((m + n) * n, long_size + 3 * m) : m * n) * lanes;
  plan.tile = round_up(std::max(n / 2 * lanes, 1), npu::kTileGranule);
  return plan;
}

}  // namespace detail

constexpr int64_t buffer_bytes(const Plan& plan) {
  const int64_t floats =
      plan.staged + plan.scratch + plan.matrices + kLines * plan.line + kLiveTiles * plan.tile;
  return 4 * floats + size_of(plan.type) * (plan.input + plan.output) +
         (npu::kMaskSlots + npu::kMaskScratchBits) * plan.tile / 8;
}

// Spreads the batch over as many cores as get a block of lanes, in the fewest groups that fit.
constexpr Plan make_plan(const Problem& problem, const npu::Device& device) {
  using detail::round_up, detail::with_lanes, npu::divide_up;
  Plan plan{};
  plan.count = problem.count;
  plan.type = problem.type;
  plan.wide = problem.m <= problem.n;
  plan.rows = std::max(problem.m, problem.n);
  plan.columns = std::min(problem.m, problem.n);
  if (problem.factors == Factors::kReduced) plan.long_columns = plan.columns;
  if (problem.factors == Factors::kFull) plan.long_columns = plan.rows;
  const bool columns_are_dense = problem.column_major != bool(plan.wide);
  plan.down = columns_are_dense ? 1 : plan.columns;
  plan.across = columns_are_dense ? plan.rows : 1;
  plan.per_core = round_up(divide_up(problem.count, device.cores), kLaneStep);
  plan.cores = int32_t(divide_up(problem.count, plan.per_core));

  int32_t most = 0;
  for (; most < plan.per_core; most += kLaneStep) {
    const Plan next = with_lanes(plan, most + kLaneStep);
    if (buffer_bytes(next) > device.buffer_bytes) break;
    if (std::max(next.input, next.output) > kMaxGathered) break;
  }
  if (most == 0) return plan;
  const int64_t groups = divide_up(plan.per_core, most);
  return with_lanes(plan, int32_t(round_up(divide_up(plan.per_core, groups), kLaneStep)));
}

}  // namespace omf::svd
