// The NPU's decomposition of squares of a fixed order, which is traced into straight code.
// Entry (i, j) of w and v is at [j * n + i].
#pragma once

#include "kernel/cpu_factors.h"
#include "kernel/rotation.h"
#include "omf/matrix/scaling.h"

namespace omf::op_svd {

// Gives the lanes that needed it.
template <class V>
typename V::Mask rotate_pair(V* w, V* v, int n, int p, int q) {
  const ColumnPair<V> sums = matrix::measure(w + p * n, w + q * n, n);
  const V scale = npu_scale_for(sums.pp, sums.qq);
  const ColumnPair<V> pair{sums.pp * scale, sums.qq * scale, sums.pq * scale};
  const auto active = is_skew(pair, n) & (min(sums.pp, sums.qq) > kNpuNegligible);
  Rotation<V> by = matrix::rotation(pair, active);
  renormalize(by.cos, by.sin);
  matrix::rotate_columns(w + p * n, w + q * n, n, by);
  matrix::rotate_columns(v + p * n, v + q * n, n, by);
  return active;
}

// A test costs more than the rotations that it could skip, so there is one in each sweep.
template <class Group, class V>
void sweep_until_orthogonal(Group& group, V* w, V* v, int n, V sweeps_left) {
  while (group.any(sweeps_left > 0.0f)) {
    auto moved = rotate_pair(w, v, n, 0, 1);
    for (int q = 2; q < n; ++q) {
      for (int p = 0; p < q; ++p) moved = moved | rotate_pair(w, v, n, p, q);
    }
    sweeps_left = select(moved, sweeps_left - 1.0f, 0.0f);
  }
}

// A stable bubble sort by falling norm, with every comparison made.
template <class V>
void sort_by_network(V* s, V* w, V* v, int n) {
  for (int end = n - 1; end > 0; --end) {
    for (int j = 0; j < end; ++j) swap_with_next(s[j] < s[j + 1], s, w, v, n, j);
  }
}

// A matrix that holds NaN or inf is made all NaN, and asks for no sweep.
struct Solver {
  template <class Group, class V = typename Group::Value>
  static void solve(Group& group) {
    const auto a = group.read(in::kA);
    const int n = a.rows;
    const V top = largest(a), poison = top * 0.0f, exponent = matrix::normal_exponent(top);
    const V inverse = matrix::two_to(-exponent) + poison;
    V *const w = group.block(n + n + 1, n).first.entry, *const v = w + n * n, *const s = v + n * n;
    for (int k = 0; k < n * n; ++k) {
      w[k] = a(k % n, k / n) * inverse * kNpuScale;
      v[k] = V(k % n == k / n);
    }
    sweep_until_orthogonal(group, w, v, n, poison + float(kMaxSweeps));
    for (int j = 0; j < n; ++j) s[j] = sqrt(short_dot(w + j * n, w + j * n, n));
    sort_by_network(s, w, v, n);

    const auto values = a.part(0, 0, n, 1);
    for (int j = 0; j < n; ++j) values.set(j, 0, s[j] * (1 / kNpuScale) * matrix::two_to(exponent));
    group.write(out::kS, values);
    if (!group.wants(out::kU)) return;

    for (int k = 0; k < n * n; ++k) w[k] = w[k] / s[k / n];
    if (group.any(s[n - 1] <= kNpuLeastNorm)) {
      for (int j = 0; j < n; ++j) complete_column(w, n, j, s[j] <= kNpuLeastNorm);
    }
    // A square counts as wide. Adding `poison` also clears the sign of a zero.
    for (const int output : {out::kU, out::kVh}) {
      const V* factor = output == out::kU ? v : w;
      for (int k = 0; k < n * n; ++k) a.set(k % n, k / n, factor[k] + poison);
      group.write(output, a);
    }
  }
};

}  // namespace omf::op_svd
