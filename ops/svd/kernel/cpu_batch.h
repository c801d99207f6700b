// What the binding asks of the CPU solvers.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernel/size_limits.h"
#include "omf/matrix/cpu_batch.h"

namespace omf::svd {

using matrix::Workspace;

// Matrices to decompose, none empty. The input has any strides. The outputs are dense, with each
// U and Vh in column-major order as torch.linalg.svd returns them.
struct Batch {
  const char* name;  // of the operator, for errors
  const void* a;
  matrix::BatchWalk dimensions;
  int64_t m, n, row_stride, column_stride;
  bool full_matrices;
  void* u;  // null, with vh, when only the singular values are wanted
  void* s;
  void* vh;
  // In place of the factors, jacobi can give each square matrix's nearest rotation or, with a
  // direction, its derivative along that. Both are dense and row-major.
  void* rotation;
  const void* direction;

  int64_t rank() const { return std::min(m, n); }
  int64_t u_columns() const { return full_matrices ? m : rank(); }
  int64_t vh_rows() const { return full_matrices ? n : rank(); }

  template <class T>
  const T* matrix(int64_t index) const {
    return static_cast<const T*>(a) + dimensions.offset(index);
  }
};

// A batch seen with m >= n: a wide matrix is read transposed, and its factors change places. So is
// a square one, since LAPACK too starts from the left: that decides whether pinv(A) A or A pinv(A)
// is the closer to I.
struct TallForm {
  explicit TallForm(const Batch& batch)
      : wide(batch.m <= batch.n && !batch.rotation),
        m(std::max(batch.m, batch.n)),
        n(batch.rank()),
        columns(batch.full_matrices ? m : n),
        down(wide ? batch.column_stride : batch.row_stride),
        across(wide ? batch.row_stride : batch.column_stride),
        long_factor(wide ? batch.vh : batch.u),
        short_factor(wide ? batch.u : batch.vh) {}

  bool wide;
  int64_t m, n, columns;  // the long factor is m x columns
  int64_t down, across;   // the input's strides
  void *long_factor, *short_factor;
};

// Real matrices that fail this go to LAPACK.
template <class T>
bool suits_jacobi(int64_t m, int64_t n) {
  return std::min(m, n) <= (sizeof(T) == 4 ? kMaxOrder : kMaxDoubleOrder) &&
         m * n <= kMaxJacobiEntries;
}

// How many matrices jacobi solves at once; threads should share out whole groups.
template <class T>
int64_t jacobi_group_size(const Batch& batch);

// These solve matrices [begin, end). lapack returns false if one of them did not converge.
template <class T>
void jacobi(const Batch& batch, int64_t begin, int64_t end);
template <class T>
void jacobi_long(const Batch& batch, int64_t begin, int64_t end);  // jacobi picks this itself
void complex_jacobi(const Batch& batch, int64_t begin, int64_t end);
template <class T>
bool lapack(const Batch& batch, int64_t begin, int64_t end);

// The Jacobi solvers pick this themselves, by the rule in cpu_graded.h.
template <class T>
void solve_graded(const Batch& batch, int64_t index);

}  // namespace omf::svd
