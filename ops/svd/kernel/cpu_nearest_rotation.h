// The nearest rotation and its derivative, from the factors of square matrices in CPU lanes.
// U and V are stored by columns, the direction and the results by rows.
#pragma once

#include "kernel/cpu_jacobi.h"

namespace omf::op_svd {

// out = x y^T for x and y stored by columns.
template <class V, class Size>
OMF_INLINE void sum_outer_products(const V* x, const V* y, V* __restrict out, Size n) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < n; ++j) {
      V sum = x[i] * y[j];
      for (int k = 1; k < n; ++k) sum = fma(x[k * n + i], y[k * n + j], sum);
      out[i * n + j] = sum;
    }
  }
}

// The determinant of an orthogonal q, which is overwritten. Reflecting the first column onto its
// axis leaves a smaller orthogonal matrix, and every divisor is at least 1, so nothing is pivoted.
template <class V, class Size>
OMF_INLINE V orientation(V* q, Size n) {
  const V one(typename V::Scalar(1));
  V product = one;
  for (int k = 0; k < n; ++k) {
    const V sign = copysign(one, q[k * n + k]);
    product = product * sign;
    const V factor = -one / (q[k * n + k] + sign);
    for (int i = k + 1; i < n; ++i) {
      const V along = q[i * n + k] * factor;
      for (int j = k + 1; j < n; ++j) q[i * n + j] = fma(along, q[k * n + j], q[i * n + j]);
    }
  }
  return product;
}

// Where U V^T is a reflection, negates the last singular value and its column of U.
template <class V, class Size>
OMF_INLINE void orient(V* u, V* s, const V* v, V* scratch, Size n) {
  sum_outer_products(u, v, scratch, n);
  const V sign = orientation(scratch, n);
  s[n - 1] = s[n - 1] * sign;
  for (int i = 0; i < n; ++i) u[(n - 1) * n + i] = u[(n - 1) * n + i] * sign;
}

// Replaces x by U W V^T, where W_ij = (M_ij - M_ji) / (s_i + s_j) and M = U^T x V, for oriented
// factors. W_ij is NaN where that sum is lost in rounding; _rotation.py has the same threshold.
template <class V, class Size>
OMF_INLINE void differentiate_rotation(const V* u, const V* s, const V* v, V* x, V* scratch,
                                       Size n) {
  using T = typename V::Scalar;
  const V noise = s[0] * (T(4 * n) * Limits<T>::kEpsilon);
  for (int j = 0; j < n; ++j) {
    for (int i = 0; i < n; ++i) scratch[j * n + i] = short_dot(x + i * n, v + j * n, n);
  }
  for (int i = 0; i < n; ++i) {
    x[i * n + i] = V(T(0));
    for (int j = 0; j < i; ++j) {
      const V twist =
          short_dot(u + i * n, scratch + j * n, n) - short_dot(u + j * n, scratch + i * n, n);
      const V sum = s[i] + s[j];
      x[i * n + j] = select(sum > noise, twist / sum, V(Limits<T>::kNan));
      x[j * n + i] = -x[i * n + j];
    }
  }
  sum_outer_products(x, u, scratch, n);  // (U W)^T by rows, which is U W by columns
  sum_outer_products(scratch, v, x, n);
}

}  // namespace omf::op_svd
