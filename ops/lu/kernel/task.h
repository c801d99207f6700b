// What the binding may ask of the solver.
#pragma once

#include "kernel/size_limits.h"
#include "omf/linalg/task.h"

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
  kTransposedSolution  // from given factors only
};

constexpr int32_t kLiveTiles = 16;  // equilibrating a right side takes the most

// `side` is the matrix's longer one. The blocks are the result, a copy to factor, the pivots, the
// shifts, and three numbers.
constexpr linalg::Needs needs_of(Goal goal, int32_t side, bool gives_factors) {
  const int32_t squares =
      (goal == kInverse || goal == kAdjugate) + (gives_factors && goal != kOnlyFactors);
  return {squares * side * side + 3 * side + (goal >= kSolution ? kMaxRightSides : 0) + 3,
          kLiveTiles};
}

}  // namespace omf::lu
