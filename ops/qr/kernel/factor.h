// A = Q R, and the inverse of R that its derivatives take.
#pragma once

#include "kernel/householder.h"
#include "omf/matrix/triangular.h"

namespace omf::op_qr {

// Scaling a column changes only that column of R, so each has its own unit.
struct Factor {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using B = typename Group::Matrix;
    const B a = group.read(in::kA), shifts = group.block(1, a.rows);
    const bool is_scaled = shift_rows_into_range(group, a, shifts);
    const auto factors = Reflectors<B>::of(group, a);
    for (int32_t k = 0; k < factors.count; ++k) factors.step(group, k);
    factors.write_q(group);

    factors.take_r();
    const B r = a.part(0, 0, a.rows, group.task().outputs[out::kR].columns);
    for (int32_t j = 0; j < r.rows; ++j) {
      if (is_scaled) matrix::shift_all(r.row(j), -shifts(0, j));
      if (j < r.columns) fill(r.row(j).right_of(j), 0);
    }
    group.write(out::kR, r);
  }
};

struct InvertTriangle {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto upper = group.read(in::kUpper), inverse = group.block(upper.rows, upper.rows);
    matrix::fill_with_identity(inverse);
    matrix::solve_upper(upper, matrix::Diagonal::kStored, inverse);
    group.write(out::kInverse, inverse);
  }
};

}  // namespace omf::op_qr
