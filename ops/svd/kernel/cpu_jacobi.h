// The decomposition of square matrices in CPU lanes, stored as in cpu_one_sided.h.
#pragma once

#include <algorithm>

#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"
#include "omf/matrix/cpu_ring.h"

namespace omf::op_svd {

using matrix::short_dot, matrix::swap_where;

static_assert(kMaxOrder <= matrix::kMaxColumns);

struct NeedsRotation {
  int length;

  template <class V>
  OMF_INLINE typename V::Mask operator()(const ColumnPair<V>& pair) const {
    return is_skew(pair, length) & (min(pair.pp, pair.qq) > kNegligible<typename V::Scalar>);
  }
};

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
void decompose_square(V* w, V* s, V* v, Size n, int in_use) {
  using T = typename V::Scalar;
  for (int j = 0; v && j < n; ++j) {
    for (int i = 0; i < n; ++i) v[j * n + i] = V(T(i == j));
  }
  matrix::orthogonalize_group(w, v, n, in_use, NeedsRotation{n});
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
