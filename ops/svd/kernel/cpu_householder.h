// Householder QR of a tall matrix, and products with Q. An entry E is T, or lanes of T.
#pragma once

#include <utility>

#include "kernel/cpu_columns.h"
#include "kernel/cpu_jacobi.h"

namespace omf::op_svd {

// Q = H(0) ... H(n-1), with H(k) = I - tau[k] y(k) y(k)^T and y(k) at y + k * stride.
template <class T, class E>
struct Reflectors {
  E* y;
  E* tau;
  int m, stride, n;

  // Replaces the m x n matrix in y by its reflectors, and writes the n x n triangle r.
  void factor(E* r) const {
    for (int k = 0; k < n; ++k) {
      E* x = y + k * stride;
      for (int i = 0; i < n; ++i) r[k * n + i] = i < k ? std::exchange(x[i], E(0)) : E(0);
      const E square = long_dot(x + k, x + k, m - k);
      const E norm = copysign(sqrt(square), x[k]);
      r[k * n + k] = -norm;
      x[k] = x[k] + norm;
      tau[k] = select(square > kNegligible<T>, T(1) / (norm * x[k]), T(0));
      for (int j = k + 1; j < n; ++j) {
        E* column = y + j * stride + k;
        add_multiple(column, x + k, -tau[k] * long_dot(x + k, column, m - k), m - k);
      }
    }
  }
};

// Q C, where C is [u 0; 0 I] cut to `columns`. Written as C + Y Z with an n-row Z, each entry is
// one short sum, so it can be produced in the order of the output and needs no workspace.
template <class T, class E>
class LongFactor {
 public:
  static int scratch_size(int n, int columns) { return n * (columns + 1); }

  LongFactor(const Reflectors<T, E>& q, const E* u, int columns, E* scratch)
      : q_(q), u_(u), columns_(columns), z_(scratch) {
    const int n = q.n;
    E* overlaps = scratch + n * columns;
    for (int k = n - 1; k >= 0; --k) {
      const E* y = q.y + k * q.stride;
      for (int l = k + 1; l < n; ++l) {
        overlaps[l] = long_dot(y + l, q.y + l * q.stride + l, q.m - l);
      }
      E* z = z_ + k * columns;
      Combination<E>{overlaps + k + 1, 1, z + columns, columns, n - k - 1}.sum_into(z, columns);
      for (int j = 0; j < n; ++j) z[j] = -q.tau[k] * (z[j] + short_dot(y, u + j * n, n));
      for (int j = n; j < columns; ++j) z[j] = -q.tau[k] * (z[j] + y[j]);
    }
  }

  void column(int j, E* out) const {
    Combination<E>{z_ + j, columns_, q_.y, q_.stride, q_.n}.sum_into(out, q_.m);
    if (j >= q_.n) out[j] = out[j] + T(1);
    for (int i = 0; j < q_.n && i < q_.n; ++i) out[i] = out[i] + u_[j * q_.n + i];
  }

  void row(int i, E* out) const {
    Combination<E>{q_.y + i, q_.stride, z_, columns_, q_.n}.sum_into(out, columns_);
    if (i >= q_.n && i < columns_) out[i] = out[i] + T(1);
    for (int j = 0; i < q_.n && j < q_.n; ++j) out[j] = out[j] + u_[j * q_.n + i];
  }

 private:
  const Reflectors<T, E> q_;
  const E* const u_;
  const int columns_;
  E* const z_;
};

}  // namespace omf::op_svd
