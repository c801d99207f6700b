// Problems whose columns are independent, such as right sides, are cut into strips of columns. A
// solver sees a strip as a whole problem, with the operands that are not cut beside each strip.
// Those outputs that are not cut come from the first.
#pragma once

#include <algorithm>

#include "omf/matrix/task.h"

namespace omf::matrix {

// 0 if the task has no independent columns.
constexpr int32_t columns_to_cut(const Task& task) {
  for (const Operand& input : task.inputs) {
    if (input.is_cut) return input.columns;
  }
  return 0;
}

template <class Solver>
constexpr void narrow_to(Tag<Solver> tag, Task& task, int32_t width) {
  for (Operand& x : task.inputs) x.columns = x.is_cut ? width : x.columns;
  for (Operand& x : task.outputs) x.columns = x.is_cut ? width : x.columns;
  task.needs = needs_of(tag, task);
}

}  // namespace omf::matrix
