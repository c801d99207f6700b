// One-sided Jacobi on square matrices in CPU lanes: entry (i, j) of all of them is w[j * n + i].
// `Size` is int, or an integral_constant for the sizes whose loops are unrolled.
//
// A lane's result never depends on its neighbours. Whether a pair is rotated depends on that pair
// alone, so once a lane has converged, the sweeps that other lanes still need leave it as it is.
#pragma once

#include <algorithm>

#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"
#include "omf/matrix/cpu_lanes.h"

namespace omf::op_svd {

template <class V, class Size>
OMF_INLINE V short_dot(const V* x, const V* y, Size n) {
  V sum = x[0] * y[0];
  for (int i = 1; i < n; ++i) sum = fma(x[i], y[i], sum);
  return sum;
}

template <class V, class Size>
OMF_INLINE ColumnPair<V> measure(const V* p, const V* q, Size n) {
  const auto start = [&](int i) { return ColumnPair<V>{p[i] * p[i], q[i] * q[i], p[i] * q[i]}; };
  const auto add = [&](const ColumnPair<V>& sum, int i) {
    return ColumnPair<V>{fma(p[i], p[i], sum.pp), fma(q[i], q[i], sum.qq), fma(p[i], q[i], sum.pq)};
  };
  ColumnPair<V> even = start(0);
  int i = 1;
  if (n >= 8) {  // a second set of sums hides the latency
    ColumnPair<V> odd = start(1);
    for (i = 2; i + 1 < n; i += 2) {
      even = add(even, i);
      odd = add(odd, i + 1);
    }
    even = {even.pp + odd.pp, even.qq + odd.qq, even.pq + odd.pq};
  }
  for (; i < n; ++i) even = add(even, i);
  return even;
}

template <class V, class Size>
OMF_INLINE void rotate_columns(V* __restrict p, V* __restrict q, Size n, const Rotation<V> by) {
  const int length = n;
#pragma GCC unroll 4
  for (int i = 0; i < length; ++i) {
    V x = p[i], y = q[i];
    rotate(x, y, by);
    p[i] = x;
    q[i] = y;
  }
}

// Rotates the pairs of columns with p + q = sum, and says whether any needed it. They share no
// column, so finding all their angles first lets the square roots and divisions overlap.
template <class V, class Size>
OMF_INLINE bool rotate_antidiagonal(V* w, V* v, Size n, int sum) {
  Rotation<V> rotations[kMaxOrder / 2];
  int firsts[kMaxOrder / 2];
  int count = 0;
  for (int p = std::max(0, sum - n + 1); 2 * p < sum; ++p) {
    const ColumnPair<V> pair = measure(w + p * n, w + (sum - p) * n, n);
    const auto active = needs_rotation(pair, n);
    if (!any(active)) continue;
    rotations[count] = rotation(pair, active);
    firsts[count++] = p;
  }
  for (int r = 0; r < count; ++r) {
    const int p = firsts[r], q = sum - p;
    rotate_columns(w + p * n, w + q * n, n, rotations[r]);
    if (v) rotate_columns(v + p * n, v + q * n, n, rotations[r]);
  }
  return count > 0;
}

// Makes the columns of w orthogonal, and rotates those of v (if not null) with them. Going by
// antidiagonals gives the same result as the row-cyclic order.
template <class V, class Size>
OMF_INLINE void orthogonalize(V* w, V* v, Size n) {
  const int steps = 2 * n - 3;
  int quiet_steps = 0;
  for (int sweep = 0; sweep < kMaxSweeps && n > 1; ++sweep) {
    for (int sum = 1; sum <= steps; ++sum) {
      quiet_steps = rotate_antidiagonal(w, v, n, sum) ? 0 : quiet_steps + 1;
      if (quiet_steps == steps) return;
    }
  }
}

template <class V, class Size>
OMF_INLINE void swap_where(const typename V::Mask& mask, V* x, V* y, Size n) {
  for (int i = 0; i < n; ++i) {
    const V first = select(mask, y[i], x[i]);
    y[i] = select(mask, x[i], y[i]);
    x[i] = first;
  }
}

// A stable bubble sort by falling norm: rotations leave few columns out of place.
template <class V, class Size>
OMF_INLINE void sort_columns(V* squares, V* w, V* v, Size n) {
  for (bool sorted = false; !sorted;) {
    sorted = true;
    for (int j = 0; j + 1 < n; ++j) {
      const auto rising = squares[j] < squares[j + 1];
      if (!any(rising)) continue;
      sorted = false;
      swap_where(rising, squares + j, squares + j + 1, 1);
      if (!v) continue;
      swap_where(rising, w + j * n, w + (j + 1) * n, n);
      swap_where(rising, v + j * n, v + (j + 1) * n, n);
    }
  }
}

// Where `missing`, makes column j a unit vector orthogonal to the columns before it. It starts from
// the axis that they cover least, at least 1/sqrt(n) of which survives Gram-Schmidt.
template <class V, class Size>
void complete_column(V* u, Size n, int j, const typename V::Mask& missing) {
  using T = typename V::Scalar;
  V least(T(2)), axis(T(0));
  for (int i = 0; i < n; ++i) {
    V covered(T(0));
    for (int k = 0; k < j; ++k) covered = fma(u[k * n + i], u[k * n + i], covered);
    axis = select(covered < least, T(i), axis);
    least = min(least, covered);
  }
  V x[kMaxOrder];
  for (int i = 0; i < n; ++i) x[i] = select(axis == T(i), T(1), V(T(0)));
  for (int pass = 0; pass < 2; ++pass) {
    for (int k = 0; k < j; ++k) {
      const V along = -short_dot(u + k * n, x, n);
      for (int i = 0; i < n; ++i) x[i] = fma(u[k * n + i], along, x[i]);
    }
  }
  const V norm = sqrt(short_dot(x, x, n));
  for (int i = 0; i < n; ++i) u[j * n + i] = select(missing, x[i] / norm, u[j * n + i]);
}

// Turns the finite, scaled w into U and fills s and v. With a null v, only s is meaningful.
template <class V, class Size>
void decompose_square(V* w, V* s, V* v, Size n) {
  using T = typename V::Scalar;
  for (int j = 0; v && j < n; ++j) {
    for (int i = 0; i < n; ++i) v[j * n + i] = V(T(i == j));
  }
  orthogonalize(w, v, n);
  for (int j = 0; j < n; ++j) s[j] = short_dot(w + j * n, w + j * n, n);
  sort_columns(s, w, v, n);
  for (int j = 0; j < n; ++j) {
    const auto missing = s[j] <= kNegligible<T>;
    s[j] = sqrt(s[j]);
    if (!v) continue;
    for (int i = 0; i < n; ++i) w[j * n + i] = w[j * n + i] / s[j];
    if (any(missing)) complete_column(w, n, j, missing);
  }
}

}  // namespace omf::op_svd
