// The gradients in L of by_factor.h's results, which _solve_derivatives.py explains.
#pragma once

#include "declared/names.h"
#include "omf/matrix/triangular.h"

namespace omf::op_cholesky {

// The lower triangle of -(P X^T L + X P^T L), where P is the gradient in B.
struct PullBackSolve {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto lower = group.read_triangle(in::kFactor, false);
    const typename Group::Matrix sides[] = {group.read(in::kX), group.read(in::kOfB)};
    const int32_t n = lower.rows, k = sides[0].columns;
    const auto of_factor = group.block(n, n), weights = group.block(k, n);
    fill(of_factor, 0);
#pragma GCC unroll 1
    for (int term = 0; term < 2; ++term) {
      fill(weights, 0);
      for (int32_t j = 0; j < n; ++j) {
        subtract_product(weights.column(j), sides[term].below(j - 1).transposed(),
                         lower.column(j).below(j - 1));
      }
      multiply(weights, group.splat(-1));
      subtract_from_lower(of_factor, matrix::Diagonal::kStored, sides[1 - term], weights);
    }
    group.write(out::kOfFactor, of_factor);
  }
};

// The lower triangle of -A^-1 (G + G^T) L^-T, where G is the gradient in A^-1.
struct PullBackInverse {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto lower = group.read_triangle(in::kFactor, false);
    const auto inverse = group.read(in::kInverse), g = group.read(in::kOfInverse);
    for (int32_t i = 0; i < g.rows; ++i) {
      for (int32_t j = 0; j <= i; ++j) {
        const auto sum = g(i, j) + g(j, i);
        g.set(i, j, sum);
        g.set(j, i, sum);
      }
    }
    matrix::solve_lower(lower, matrix::Diagonal::kStored, g);
    const auto of_factor = lower;
    fill(of_factor, 0);
    subtract_from_lower(of_factor, matrix::Diagonal::kStored, inverse, g.transposed());
    group.write(out::kOfFactor, of_factor);
  }
};

}  // namespace omf::op_cholesky
