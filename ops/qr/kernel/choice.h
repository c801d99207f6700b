// Whether problems share lanes, or each is solved alone with the lanes running down its columns.
// Neither the batch nor the right sides count, so that they change no bit.
#pragma once

#include <algorithm>

#include "declared/names.h"

namespace omf::op_qr {

constexpr int32_t kStrip = 12;  // columns of Q that a problem which is alone forms at once

constexpr int32_t kCpuRowStep = 16;  // its rows are padded to a multiple of this

// For a problem that is alone on an NPU core, in floats: what moves at once, the longest line in
// whole repeats, and all the room that its operations take.
constexpr int32_t kChunk = kMaxRows, kLine = kMaxRows + 64;
constexpr int32_t kMostLines = 32;  // in one block
constexpr int32_t kScratch = 2 * kLine + kMostLines * (64 + 8), kTables = kLine + 64;
static_assert(kScratch >= 3 * kChunk && kChunk >= kMostLines * kMaxNpuColumns);

// For the host.
constexpr bool is_alone(const matrix::Task& task) {
  const int32_t n = task.inputs[in::kA].rows, m = task.inputs[in::kA].columns;
  const int32_t widest = std::max(n, task.outputs[out::kQ].rows);
  if (task.on_npu) return m > 64 || m * widest > 512;  // so that eight fit a core
  // So that one matrix costs no more than in LAPACK, whose least squares are the slower.
  const int32_t work = m * widest * std::min(m, n);
  if (task.outputs[out::kR].rows > 0) return m > 112 || m * n > 768 || work > 14000;
  return m > 112 || m * n > 1024 || work > 33000;
}

}  // namespace omf::op_qr
