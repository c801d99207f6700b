// What the binding may ask of the solver.
#pragma once

#include "kernel/size_limits.h"
#include "omf/matrix/task.h"

namespace omf::lu {

// With pivots, the matrix holds factors.
enum Input { kMatrix, kRightSide, kGivenPivots };

// kFactors and kPivots are LAPACK's, whatever the goal.
enum Output { kResult, kLogarithm, kFactors, kPivots, kInfo };

enum Goal {
  kOnlyFactors,
  kDeterminant,
  kSignAndLogarithm,
  kInverse,
  kAdjugate,
  kSolution,
  kTransposedSolution
};

constexpr int32_t kLiveTiles = 32;  // substitution in wide numbers takes the most

// `side` is the matrix's longer one. The plain solver takes x, the pivots and three numbers. In
// case of doubt there are a copy of the matrix, its exponents and a wide column.
constexpr matrix::Needs needs_of(int32_t side, int32_t solutions) {
  const int32_t for_doubts = 2 * side * side + 3 * side;
  return {.blocks = side * solutions + side + 3 + for_doubts,
          .live_tiles = kLiveTiles,
          .seldom_used = for_doubts};
}

}  // namespace omf::lu
