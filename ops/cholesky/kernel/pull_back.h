// The gradient in A, from L and the gradient G in L: L^-T S L^-1, where the symmetric S has the
// lower triangle of L^T G / 2. Only the lower triangles of L and G are read.
#pragma once

#include "declared/names.h"
#include "omf/matrix/triangular.h"

namespace omf::op_cholesky {

struct PullBack {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto lower = group.read_triangle(in::kFactor, false);
    const auto s = group.read_triangle(in::kOfFactor, false);
    const int32_t n = lower.rows;
    const auto line = group.block(1, n);
    for (int32_t i = 0; i < n; ++i) {  // no later row needs row i of G
      const auto row = line.part(0, 0, 1, i + 1);
      weigh_rows(row, lower.part(i, i, n - i, 1).transposed(), s.part(i, 0, n - i, i + 1));
      multiply(row, group.splat(0.5f));
      copy(s.part(i, 0, 1, i + 1), row);
      copy(s.column(i).above(i).transposed(), row.part(0, 0, 1, i));
    }
    matrix::solve_upper(lower.transposed(), matrix::Diagonal::kStored, s);
    matrix::solve_upper(lower.transposed(), matrix::Diagonal::kStored, s.transposed());
    for (int32_t i = 1; i < n; ++i) {  // rounding has made the triangles differ
      copy(s.column(i).above(i).transposed(), s.part(i, 0, 1, i));
    }
    group.write(out::kOfA, s);
  }
};

}  // namespace omf::op_cholesky
