// Which method takes a task, and what the methods' tiling must know of them.
//
// They all see a tall m x n matrix, and give A = L S R^T, with the long factor L and the short R.
#pragma once

#include "declared/names.h"

namespace omf::op_svd {

// These are for the host.
constexpr int long_factor_of(const matrix::Task& task) {
  return task.settings[setting::kIsWide] ? out::kVh : out::kU;
}
constexpr int short_factor_of(const matrix::Task& task) {
  return task.settings[setting::kIsWide] ? out::kU : out::kVh;
}

enum class CpuMethod { kInLanes, kLong, kComplex, kLapack };

constexpr CpuMethod cpu_method_for(const matrix::Task& task) {
  constexpr int kLongSide = 96;  // from here on a column fills enough registers by itself
  const matrix::Operand& a = task.inputs[in::kA];
  const bool single = a.type == Element::kFloat32;
  if (task.is_complex) {
    return !single && a.rows <= kMaxComplexSide ? CpuMethod::kComplex : CpuMethod::kLapack;
  }
  if (a.columns > (single ? kMaxOrder : kMaxDoubleOrder) || entries_of(a) > kMaxJacobiEntries) {
    return CpuMethod::kLapack;
  }
  return a.rows < kLongSide ? CpuMethod::kInLanes : CpuMethod::kLong;
}
static_assert(kMaxDoubleOrder <= kMaxOrder && 2 * kMaxComplexSide <= kMaxOrder, "it sizes arrays");

constexpr int32_t kMaxLaneRows = 240;  // with those of R, no more than an instruction's repeats

// Whether a matrix has an NPU core to itself. The factors do not count, so that svdvals gives the
// bits of svd.
constexpr bool is_alone_on_core(const matrix::Operand& a) {
  return a.rows > kMaxLaneRows || entries_of(a) > kMaxNpuSide * kMaxNpuSide;
}

constexpr int32_t kLines = 4;       // short vectors that a core holds beside the matrices
constexpr int32_t kLiveTiles = 10;  // that finding a rotation takes

// For a matrix that is alone: the floats that it moves or sums at once, and the room for a sum's
// own work, which is three repeats.
constexpr int32_t kChunk = kMaxNpuLongSide;
constexpr int32_t kSumRoom = 192;

}  // namespace omf::op_svd
