// The decomposition of square matrices in CPU lanes, stored as in cpu_one_sided.h.
#pragma once

#include <algorithm>

#include "kernel/cpu_factors.h"
#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"
#include "omf/matrix/cpu_ring.h"

namespace omf::op_svd {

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
      swap_with_next(rising, squares, w, v, n, j);
    }
  }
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
