// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_cholesky {

using matrix::Needs, matrix::Tag, matrix::Task;

// The shifts, and info.
constexpr Needs needs_of(Tag<Factor>, const Task& task) { return {task.inputs[in::kA].rows + 1}; }

constexpr Needs needs_of(Tag<InvertFactor>, const Task& task) {
  return {entries_of(task.inputs[in::kLower])};
}

constexpr Needs needs_of(Tag<SolveByFactor>, const Task& task) {
  return needs_of_substitution(task.inputs[in::kB]);
}

constexpr Needs needs_of(Tag<InvertByFactor>, const Task& task) {
  return {kInverseStrip * task.inputs[in::kFactor].rows};
}

constexpr Needs needs_of(Tag<PullBack>, const Task& task) {
  return {task.inputs[in::kFactor].rows};
}

constexpr Needs needs_of(Tag<PullBackSolve>, const Task& task) {
  return {entries_of(task.inputs[in::kFactor]) + entries_of(task.inputs[in::kX])};
}

constexpr Needs needs_of(Tag<PullBackInverse>, const Task&) { return {0}; }

}  // namespace omf::op_cholesky
