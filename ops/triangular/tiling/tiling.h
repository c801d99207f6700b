// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_triangular {

constexpr matrix::Needs needs_of(matrix::Tag<Substitute>, const matrix::Task& task) {
  return needs_of_substitution(task.inputs[in::kB]);
}

constexpr matrix::Needs needs_of(matrix::Tag<PullBack>, const matrix::Task& task) {
  return {entries_of(task.outputs[out::kOfA])};
}

}  // namespace omf::op_triangular
