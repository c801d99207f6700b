// What a binding asks of a solver for small matrices. Plain data, which passes to the device too.
//
// A solver is `struct Solver { template <class Group> static void solve(Group&); }`. A group holds
// one problem in each lane, and offers:
//   Value                        the lane type of omf/formula.h: one number of every problem
//   Matrix                       its blocks (block.h)
//   task(), has(i), wants(i)     the task, and whether it has input or output i
//   read(i)                      input i as a block. Each input must be read once
//   block(rows, columns)         one of the task's spare blocks, with no values yet
//   write(i, block)              stores output i, if it is wanted
//   splat(x), any(mask)          as in a formula, but blind to lanes that are not in use
#pragma once

#include <cstdint>

#include "omf/element.h"

namespace omf::matrix {

constexpr int kMaxInputs = 3;
constexpr int kMaxOutputs = 5;

// One problem's part of a tensor, as the solver sees it. A vector is one column.
struct Operand {
  int32_t rows, columns;  // 0 if the task has no such operand
  int64_t down, across;   // strides, in elements
  Element type;           // whole numbers are stored as kInt32, and are floats in lanes
};

// The room that a solver takes beside its inputs, in entries of one problem.
struct Needs {
  int32_t blocks;
  // The next three are for the NPU alone.
  int32_t live_tiles = 12;
  int32_t tile = 1;         // for a solver that puts several entries side by side in one tile
  int32_t scratch = 0;      // for a solver that needs more than the operations on blocks do
  int32_t seldom_used = 0;  // of `blocks`: they need not fit the CPU's cache
};

struct Task {
  int32_t options;  // the solver's own
  Operand inputs[kMaxInputs], outputs[kMaxOutputs];
  Needs needs;
};

constexpr int32_t entries_of(const Operand& operand) { return operand.rows * operand.columns; }

constexpr int32_t entries_in_lanes(const Task& task) {
  int32_t total = task.needs.blocks;
  for (const Operand& input : task.inputs) total += entries_of(input);
  return total;
}

}  // namespace omf::matrix
