// What a binding asks of a solver for small matrices. Plain data, which passes to the device too.
//
// A solver is `struct Solver { template <class Group> static void solve(Group&); }`. A group holds
// one problem in each lane, and offers:
//   Value                        the lane type of omf/formula.h: one number of every problem
//   Matrix                       its blocks (block.h)
//   has(in::kA), wants(out::kX)  whether this call has that input or output
//   setting(setting::kName)      a number that the declaration passes on
//   read(in::kA)                 the input as a block. Each input must be read once
//   read_triangle(in::kA, upper) the same for a square, of which the rest may have no values
//   block(rows, columns)         one of the task's spare blocks, with no values yet
//   write(out::kX, block)        stores the output, if it is wanted
//   splat(x), any(mask)          as in a formula, but blind to lanes that are not in use
//   of_any_order()               the group for a last, rare step, which all fixed orders then share
// With `static bool is_quicker_alone(const Task&)`, the CPU may give it a cpu_lone.h group.
// The names come from binding/kernels.toml, and tiling/tiling.h has each solver's
//   constexpr Needs needs_of(Tag<Solver>, const Task&)
#pragma once

#include <cstdint>

#include "omf/element.h"

namespace omf::matrix {

constexpr int kMaxInputs = 3;
constexpr int kMaxOutputs = 8;
constexpr int kMaxSettings = 4;

// Picks a solver's own overload of a function of the engine.
template <class Solver>
struct Tag {};

// One problem's part of a tensor, as the solver sees it. A vector is one column.
struct Operand {
  int32_t rows, columns;  // 0 if the task has no such operand
  int64_t down, across;   // strides, in elements of `type`: two to a complex number
  Element type;           // integers are stored as kInt32, and are floats in lanes
  bool is_cut = false;    // whether its columns are independent (strips.h)
};

// The room that a solver takes beside its inputs, in entries of one problem.
struct Needs {
  int32_t blocks;
  // The next three are for the NPU alone.
  int32_t live_tiles = 12;
  int32_t tile = 1;     // for a solver that puts several entries side by side in one tile
  int32_t scratch = 0;  // for a solver that needs more than the operations on blocks do
  // These are for the CPU alone.
  int32_t seldom_used = 0;  // of `blocks`: they need not fit the cache
  int32_t group = 32;       // threads share out multiples of this many problems
  int32_t set_up = 3;       // the work that each strip repeats, counted in columns
};

// A setting of type `float?`. The NPU has no doubles.
struct Real {
  bool is_given;
  float narrow;
  int64_t bits_of_double;
};

struct Task {
  int32_t solver;  // its place among the folder's
  int32_t settings[kMaxSettings];
  Real real;
  bool on_npu, is_complex;
  Operand inputs[kMaxInputs], outputs[kMaxOutputs];
  Needs needs;
};

constexpr int32_t entries_of(const Operand& operand) { return operand.rows * operand.columns; }

// For substitution.h: the solution, the units of its columns, and a wide column.
constexpr Needs needs_of_substitution(const Operand& b) {
  return {.blocks = entries_of(b) + b.columns + 3 * b.rows,
          .live_tiles = 32,
          .seldom_used = 3 * b.rows};
}

constexpr int32_t entries_in_lanes(const Task& task) {
  int32_t total = task.needs.blocks;
  for (const Operand& input : task.inputs) total += entries_of(input);
  return total;
}

}  // namespace omf::matrix
