// What the NPU binding asks of the two solvers, and the room that they take.
//
// A wide or square matrix is read transposed, as on the CPU, so that rows >= columns. The long
// factor is then rows x long_columns, with no columns if only the values are wanted, and the short
// one columns x columns.
#pragma once

#include "kernel/size_limits.h"
#include "omf/matrix/npu_plan.h"

namespace omf::svd {

enum Input { kMatrix };
enum Output { kLongFactor, kValues, kShortFactor };
enum Option { kInLanes, kAlone };  // npu_solver.h, npu_long.h

constexpr int32_t kMaxLaneRows = 240;  // with those of V, no more than an instruction's repeats
constexpr int32_t kLines = 4;          // short vectors that a core holds beside the matrices
constexpr int32_t kLiveTiles = 10;     // that finding a rotation takes

// For a matrix that is alone on its core: the floats that it moves or sums at once, and the room
// for a sum's own work.
constexpr int32_t kChunk = kMaxNpuLongSide;
constexpr int32_t kSumRoom = 3 * matrix::kRepeat;

}  // namespace omf::svd
