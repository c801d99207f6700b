// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_matrix_exp {

using matrix::Needs, matrix::Tag, matrix::Task;

// Three jets and six lines. For twofold numbers the NPU takes four more of each.
constexpr Needs needs_for(int32_t parts, const Task& task) {
  const int32_t n = task.inputs[in::kA].rows, more = task.on_npu && parts < 4 ? 4 : 0;
  return {.blocks = (3 + more) * parts * n * n + (6 + more) * n, .live_tiles = 32};
}

constexpr Needs needs_of(Tag<Exponential>, const Task& task) {
  Needs needs = needs_for(1, task);
  if (task.inputs[in::kA].rows == 1) needs.group = 512;  // or threads would get too little to do
  return needs;
}
constexpr Needs needs_of(Tag<FirstDerivative>, const Task& task) { return needs_for(2, task); }
constexpr Needs needs_of(Tag<SecondDerivative>, const Task& task) { return needs_for(4, task); }

}  // namespace omf::op_matrix_exp
