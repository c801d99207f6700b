// The product works where its operands lie, so it takes no room in lanes.
#pragma once

#include "declared/names.h"

namespace omf::op_matmul {

// A product takes a few nanoseconds, so a thread needs more of them than of other problems.
constexpr matrix::Needs needs_of(matrix::Tag<Product>, const matrix::Task&) {
  return {.blocks = 0, .group = 128};
}

}  // namespace omf::op_matmul
