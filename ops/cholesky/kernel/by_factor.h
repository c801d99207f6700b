// The solution of L L^T X = B, and the inverse of L L^T. Only the lower triangle of L is read.
#pragma once

#include "declared/names.h"
#include "omf/matrix/substitution.h"

namespace omf::op_cholesky {

struct SolveByFactor {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const matrix::Triangle<typename Group::Matrix> lower{group.read_triangle(in::kFactor, false),
                                                         false};
    const auto b = group.read(in::kB);
    const bool spoils = group.setting(setting::kSpoils) != 0;
    group.write(out::kX, solve_in_any_units(group, lower, matrix::Equation::kGram, b, spoils));
  }
};

// V = L^-T takes the place of the diagonal and of what is above it. Solving for V's columns, and
// not its rows, keeps the residual of V V^T small. Each strip needs only the rows of L up to its
// own.
template <class B>
OMF_INLINE void invert_into_upper(const B& a, const B& room) {
  for (int32_t end = a.rows; end > 0; end -= room.columns) {
    const int32_t width = end < room.columns ? end : room.columns, begin = end - width;
    const B strip = room.part(0, 0, end, width);
    fill(strip, 0);
    fill(strip.below(begin - 1).diagonal(), 1);
    matrix::solve_upper(a.part(0, 0, end, end).transposed(), matrix::Diagonal::kStored, strip);
    for (int32_t j = begin; j < end; ++j) {
      copy(a.column(j).above(j + 1).transposed(),
           strip.column(j - begin).above(j + 1).transposed());
    }
  }
}

// V V^T. No product in it exceeds the diagonal, and what underflows is below rounding beside that,
// so there is no scaling.
struct InvertByFactor {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto a = group.read_triangle(in::kFactor, false);
    const int32_t n = a.rows;
    V poison = matrix::zero_if_finite(a.diagonal());
    invert_into_upper(a, group.block(n, n < kInverseStrip ? n : kInverseStrip));
    poison = poison + matrix::zero_if_finite(a.diagonal());
    for (int32_t i = 0; i < n; ++i) {
      const auto row = a.part(i, 0, 1, i + 1);
      weigh_rows(row, a.part(i, i, 1, n - i), a.part(0, i, i + 1, n - i).transposed());
      copy(a.column(i).above(i).transposed(), row.part(0, 0, 1, i));
    }
    if (group.any(~(poison == T(0)))) multiply(a, poison + T(1));
    group.write(out::kInverse, a);
  }
};

}  // namespace omf::op_cholesky
