// The room that the solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_triangular {

constexpr matrix::Needs needs_of(matrix::Tag<Substitute>, const matrix::Task& task) {
  return needs_of_substitution(task.inputs[in::kB]);
}

}  // namespace omf::op_triangular
