// From the orthogonal columns of a square to its factors, in arrays of lanes.
// npu_traced.h runs this too, on the host.
#pragma once

#include "declared/names.h"
#include "omf/matrix/cpu_one_sided.h"

namespace omf::op_svd {

using matrix::short_dot, matrix::swap_where;

// Makes columns j and j + 1 change places. With a null v, only their sizes do.
template <class V, class Size>
OMF_INLINE void swap_with_next(const typename V::Mask& lanes, V* sizes, V* w, V* v, Size n, int j) {
  swap_where(lanes, sizes + j, sizes + j + 1, 1);
  if (!v) return;
  swap_where(lanes, w + j * n, w + (j + 1) * n, n);
  swap_where(lanes, v + j * n, v + (j + 1) * n, n);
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

}  // namespace omf::op_svd
