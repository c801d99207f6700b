// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_lu {

using matrix::Needs, matrix::Tag, matrix::Task;

// The plain solver takes x, the pivots, the units of b's columns and four numbers. In case of
// doubt there are a copy of the matrix, its exponents and a wide column.
constexpr Needs needs_of(Tag<Solver>, const Task& task) {
  const matrix::Operand& a = task.inputs[in::kA];
  const int32_t side = a.rows > a.columns ? a.rows : a.columns;
  const int32_t x = entries_of(task.outputs[out::kX]) + entries_of(task.outputs[out::kCofactors]);
  const int32_t for_doubts = 2 * entries_of(a) + 3 * side;
  // Substitution in wide numbers holds the most tiles.
  return {.blocks = x + side + task.inputs[in::kB].columns + 4 + for_doubts,
          .live_tiles = 32,
          .seldom_used = for_doubts,
          .set_up = 3 + (task.inputs[in::kPivots].rows > 0 ? 0 : side / 2)};
}

// One square holds L and then P, beside the origin of each row.
constexpr Needs needs_of(Tag<Unpack>, const Task& task) {
  const int32_t rows = task.inputs[in::kA].rows;
  return {rows * rows + rows};
}

// It poses tasks to the other two.
constexpr Needs needs_of(Tag<Decompose>, const Task&) { return {0}; }

}  // namespace omf::op_lu
