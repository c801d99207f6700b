// torch.linalg.lu: `Solver` leaves its factors and pivots in the results, and `Unpack` spreads
// them.
#pragma once

#include "omf/matrix/cpu_group.h"
#include "tiling/tiling.h"

namespace omf::op_lu {

inline void solve_batch(Tag<Decompose>, matrix::Orders<>, const matrix::CpuTask& whole,
                        int64_t begin, int64_t end) {
  const matrix::Operand& a = whole.task.inputs[in::kA];
  matrix::CpuTask factoring{}, unpacking = whole;
  factoring.task.inputs[in::kA] = a;
  factoring.inputs[in::kA] = whole.inputs[in::kA];
  factoring.input_walks[in::kA] = whole.input_walks[in::kA];
  factoring.task.settings[setting::kKeepsLapacksPivots] = 1;

  const auto pass_on = [&](int output, int room, const matrix::Operand& operand, int input) {
    factoring.task.outputs[output] = unpacking.task.inputs[input] = operand;
    unpacking.inputs[input] = factoring.outputs[output] = whole.outputs[room];
    unpacking.input_walks[input] = factoring.output_walks[output] = whole.output_walks[room];
  };
  const int as_large_as_a = a.rows >= a.columns ? out::kLower : out::kUpper;
  pass_on(out::kFactors, as_large_as_a, whole.task.outputs[as_large_as_a], in::kA);
  pass_on(out::kPivots, out::kPermutation, {std::min(a.rows, a.columns), 1, 1, 1, a.type},
          in::kPivots);

  const auto pose = [](auto tag, Task& task) {
    task.solver = place_of(tag), task.needs = needs_of(tag, task);
  };
  pose(Tag<Solver>(), factoring.task);
  pose(Tag<Unpack>(), unpacking.task);
  const int64_t in_cache = whole.task.needs.group * std::max(1024 / entries_of(a), 1);
  for (int64_t first = begin; first < end; first += in_cache) {
    solve_on_cpu(factoring, first, std::min(first + in_cache, end));
    solve_on_cpu(unpacking, first, std::min(first + in_cache, end));
  }
}

}  // namespace omf::op_lu
