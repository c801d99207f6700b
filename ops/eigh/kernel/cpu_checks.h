// Two checks of small eigenvalues by elimination, which works in any units. `a(i, j)` gives the
// entries, and `units` the size that each on the diagonal should have.
#pragma once

#include <algorithm>
#include <cmath>

#include "declared/names.h"
#include "omf/matrix/cpu_one_sided.h"

namespace omf::op_eigh {

// One x vouches for values up to kReach times it, to a part in 2^12 at worst and mostly in 2^28.
constexpr double kReach = 0x1p16, kMismatch = 0x1p-28;

// The product of (value - x) is det(A - x I). An error in a value not far above |x| shows in it.
template <class Matrix>
bool matches_determinant(const Matrix& a, int n, const double* units, const double* values,
                         double x) {
  using V = matrix::BatchLanes<double>;
  static_assert(kMaxOrder % V::kSize == 0);
  alignas(64) double entries[kMaxOrder][kMaxOrder];
  double *rows[kMaxOrder], weights[kMaxOrder];
  const int end = ((n - 1) / V::kSize + 1) * V::kSize;
  for (int i = 0; i < n; ++i) {
    rows[i] = entries[i];
    V(0).store(rows[i] + end - V::kSize);
    for (int j = 0; j <= i; ++j) entries[i][j] = entries[j][i] = a(i, j);
    entries[i][i] -= x;
    weights[i] = 1 / std::sqrt(units[i] + std::abs(x));
  }
  double ratio = 1;
  int exponent = 0;
  for (int k = 0; k < n; ++k) {
    const int p =
        matrix::index_of_largest(k, n, [&](int i) { return std::abs(rows[i][k]) * weights[i]; });
    std::swap(rows[k], rows[p]);
    std::swap(weights[k], weights[p]);
    const double* const top = rows[k];
    int own = 0;
    ratio = std::frexp((p == k ? ratio : -ratio) * top[k] / (values[k] - x), &own);
    exponent += own;
    const double inverse = -1 / top[k];
    for (int i = k + 1; i < n; ++i) {
      double* const row = rows[i];
      const V factor = row[k] * inverse;
      for (int j = (k + 1) / V::kSize * V::kSize; j < end; j += V::kSize) {
        fma(V::load(top + j), factor, V::load(row + j)).store(row + j);
      }
    }
  }
  return std::abs(std::ldexp(ratio, exponent) - 1) < kMismatch;
}

// Whether only rounding is left after `rank` steps, each with the largest pivot in its units.
template <class Matrix>
bool has_rank(const Matrix& a, int n, const double* units, int rank) {
  using V = matrix::BatchLanes<double>;
  constexpr double kRounding = 0x1p-44;
  alignas(64) double rows[kMaxOrder][kMaxOrder] = {};
  double weights[kMaxOrder];
  for (int i = 0; i < n; ++i) {
    weights[i] = 1 / std::sqrt(std::max(units[i], Limits<double>::kMinNormal));
    for (int j = 0; j <= i; ++j) rows[i][j] = rows[j][i] = a(i, j) * weights[i] * weights[j];
  }
  for (int left = n;; --left) {
    alignas(64) double sizes[kMaxOrder] = {};  // of the columns
    for (int j = 0; j < n; j += V::kSize) {
      V size = 0;
      for (int i = 0; i < left; ++i) size = max(size, abs(V::load(rows[i] + j)));
      size.store(sizes + j);
    }
    const int q = matrix::index_of_largest(0, n, [&](int j) { return sizes[j]; });
    if (left == n - rank) return sizes[q] < kRounding;
    if (!(sizes[q] >= kRounding && sizes[q] < INFINITY)) return false;
    const int p = matrix::index_of_largest(0, left, [&](int i) { return std::abs(rows[i][q]); });
    std::swap(rows[p], rows[left - 1]);
    const double* const top = rows[left - 1];
    for (int i = 0; i < left - 1; ++i) {
      const V factor = -rows[i][q] / top[q];
      for (int j = 0; j < n; j += V::kSize) {
        fma(V::load(top + j), factor, V::load(rows[i] + j)).store(rows[i] + j);
      }
      rows[i][q] = 0;
    }
  }
}

}  // namespace omf::op_eigh
