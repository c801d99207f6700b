// One-sided Jacobi on square matrices in CPU lanes: entry (i, j) of all of them is w[j * n + i].
// `Size` is int, or an integral_constant for the sizes whose loops are unrolled.
//
// A lane's result never depends on its neighbours. Whether a pair is rotated depends on that pair
// alone, so once a lane has converged, the sweeps that other lanes still need leave it as it is.
#pragma once

#include <algorithm>
#include <limits>

#include "omf/matrix/cpu_lanes.h"
#include "omf/matrix/rotations.h"

namespace omf::matrix {

constexpr int kMaxColumns = 32;

// For the pivots of a factorisation that prepares a matrix. It takes the first of equals, and does
// not branch on the data.
template <class F>
OMF_INLINE int index_of_largest(int begin, int end, const F& size) {
  int best = begin;
  auto largest = size(begin);
  for (int i = begin + 1; i < end; ++i) {
    const auto own = size(i);
    best += (i - best) & -int(own > largest);
    largest = std::max(largest, own);
  }
  return best;
}

// A rule for work in the type Real, whose results will be rounded to Given.
template <class Real, class Given>
struct SkewBeyondRounding {
  static constexpr Real kCosine = std::max<Real>(8 * std::numeric_limits<Real>::epsilon(),
                                                 std::numeric_limits<Given>::epsilon() / 32);

  template <class V>
  OMF_INLINE auto operator()(const ColumnPair<V>& pair) const {
    return pair.pq * pair.pq > pair.pp * pair.qq * (kCosine * kCosine);
  }
};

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
template <class V, class Size, class Rule>
OMF_INLINE bool rotate_antidiagonal(V* w, V* v, Size n, int sum, const Rule& needs_turning) {
  Rotation<V> rotations[kMaxColumns / 2];
  int firsts[kMaxColumns / 2];
  int count = 0;
  for (int p = std::max(0, sum - n + 1); 2 * p < sum; ++p) {
    const ColumnPair<V> pair = measure(w + p * n, w + (sum - p) * n, n);
    const auto active = needs_turning(pair);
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
// antidiagonals gives the same result as the row-cyclic order. needs_turning(pair) gives a mask. It
// must not tell the two columns apart, and must leave a column of zeros alone.
template <class V, class Size, class Rule>
OMF_INLINE void orthogonalize(V* w, V* v, Size n, const Rule& needs_turning) {
  const int steps = 2 * n - 3;
  int quiet_steps = 0;
  for (int sweep = 0; sweep < kMaxSweeps && n > 1; ++sweep) {
    for (int sum = 1; sum <= steps; ++sum) {
      quiet_steps = rotate_antidiagonal(w, v, n, sum, needs_turning) ? 0 : quiet_steps + 1;
      if (quiet_steps == steps) return;
    }
  }
}

template <class V, class Size>
OMF_INLINE void swap_where(const typename V::Mask mask, V* __restrict x, V* __restrict y, Size n) {
  const int length = n;
#pragma GCC unroll 4
  for (int i = 0; i < length; ++i) {
    const V first = select(mask, y[i], x[i]);
    y[i] = select(mask, x[i], y[i]);
    x[i] = first;
  }
}

}  // namespace omf::matrix
