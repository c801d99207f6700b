// The room that each solver takes beside its inputs, in entries of one problem.
#pragma once

#include "declared/names.h"

namespace omf::op_eigh {

using matrix::Needs, matrix::Tag, matrix::Task;

// The values, one or two more rows, and the rotations of Jacobi, which above its order are rare.
constexpr Needs needs_of(Tag<Solver>, const Task& task) {
  const int32_t n = task.inputs[in::kA].rows;
  if (n <= kMaxJacobiOrder) return {.blocks = n * n + 2 * n, .live_tiles = 16};
  return {.blocks = n * n + 3 * n, .live_tiles = 20, .seldom_used = n * n};
}

constexpr Needs needs_of(Tag<Gradient>, const Task& task) {
  const int32_t n = task.inputs[in::kVectors].rows;
  return {n * n + 3 * n};
}

constexpr Needs needs_of(Tag<Compose>, const Task& task) {
  const int32_t n = task.inputs[in::kVectors].rows;
  return {.blocks = n * n + n, .live_tiles = 4};
}

constexpr Needs needs_of(Tag<Differentiate>, const Task& task) {
  return {2 * task.inputs[in::kVectors].rows};
}

}  // namespace omf::op_eigh
