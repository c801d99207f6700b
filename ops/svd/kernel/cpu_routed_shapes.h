// The shapes that override() takes from torch on the CPU, judged on large batches.
#pragma once

#include "kernel/cpu_batch.h"

namespace omf::svd {

// One rule for the values and the vectors, so that svdvals(a) and svd(a).S stay equal.
template <class T>
bool beats_lapack(int64_t m, int64_t n) {
  const bool blocked_qr_wins = n > 16 && m > 128;
  const bool one_long_row = m == 1 && n > 256;
  return suits_jacobi<T>(m, n) && !blocked_qr_wins && !one_long_row;
}

}  // namespace omf::svd
