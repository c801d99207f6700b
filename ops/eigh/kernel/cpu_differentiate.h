// The first derivative of a matrix function, V (table o X) V^T, and the diagonal of X. That is
// V^T change V for the symmetric part of `change`.
#pragma once

#include "kernel/compose.h"

namespace omf::op_eigh {

struct Differentiate {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto vectors = group.read(in::kVectors), change = group.read(in::kChange);
    const int32_t n = vectors.rows;
    const auto table = group.read(in::kTable), line = group.block(1, n);
    const auto diagonal = group.block(1, n);
    for (int32_t i = 0; i < n; ++i) {
      for (int32_t j = 0; j < i; ++j) {
        V mean = change(i, j) * T(0.5) + change(j, i) * T(0.5);
        change.set(i, j, mean);
        change.set(j, i, mean);
      }
    }
    for (int32_t i = 0; i < n; ++i) {
      weigh_rows(line, vectors.column(i).transposed(), change);
      for (int32_t j = 0; j <= i; ++j) {
        V x = dot(line, vectors.column(j).transposed()), weighted = x * table(i, j);
        table.set(i, j, weighted);
        table.set(j, i, weighted);
        if (j == i) diagonal.set(0, i, x);
      }
    }
    for (int32_t i = 0; i < n; ++i) {
      weigh_rows(line, vectors.row(i), table);
      set_symmetric_lines(change, i, line, vectors);
    }
    group.write(out::kResult, change);
    group.write(out::kDiagonal, diagonal);
  }
};

}  // namespace omf::op_eigh
