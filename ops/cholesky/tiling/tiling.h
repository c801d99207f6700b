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

}  // namespace omf::op_cholesky
