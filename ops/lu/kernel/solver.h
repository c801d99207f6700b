// Takes a group of matrices to the task's goal.
#pragma once

#include "kernel/elimination.h"
#include "kernel/equilibration.h"
#include "kernel/task.h"

namespace omf::lu {

template <class Group>
class Problem {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  using B = typename Group::Matrix;

 public:
  OMF_INLINE explicit Problem(Group& group)
      : group_(group),
        goal_(Goal(group.task().options)),
        a_(group.read(kMatrix)),
        b_(group.has(kRightSide) ? group.read(kRightSide) : group.block(a_.rows, 0)),
        pivots_(group.has(kGivenPivots) ? group.read(kGivenPivots)
                                        : group.block(a_.diagonal().rows, 1)),
        shifts_{group.block(a_.rows, 1), group.block(a_.columns, 1), group.block(b_.columns, 1)} {}

  OMF_INLINE void solve() {
    if (group_.has(kGivenPivots)) return solve_from_factors();
    Extremes<V> sizes = no_extremes(group_);
    sizes.include_rows(a_);
    sizes.include_rows(a_.transposed());
    sizes.include_rows(b_.transposed());
    is_scaled_ = group_.any(sizes.are_out_of_range());

    const bool gives_factors = group_.wants(kFactors);
    if (gives_factors) write_factors();
    if (goal_ == kOnlyFactors) return;
    if (is_scaled_) {
      equilibrate(a_, shifts_, true);
      if (goal_ == kSolution) equilibrate_right_side(group_, a_, b_, shifts_);
    }
    if (is_scaled_ || !gives_factors) {
      const V info = factor(group_, a_, pivots_);
      if (!gives_factors) linalg::write_value(group_, kInfo, info);
    }
    if (goal_ == kDeterminant || goal_ == kSignAndLogarithm) return write_determinant();
    write_solution();
  }

 private:
  // In the usual case these factors serve the goal too.
  OMF_INLINE void write_factors() {
    const bool in_place = !is_scaled_ || goal_ == kOnlyFactors;
    const B lu = in_place ? a_ : group_.block(a_.rows, a_.columns);
    if (!in_place) copy(lu, a_);
    if (is_scaled_) equilibrate(lu, shifts_, false);
    linalg::write_value(group_, kInfo, factor(group_, lu, pivots_));
    for (int32_t j = 0; is_scaled_ && j < lu.columns; ++j) {
      linalg::shift_all(column_of_u(lu, j), -shifts_.columns(j));
    }
    group_.write(kFactors, lu);
    add(pivots_, group_.splat(1));
    group_.write(kPivots, pivots_);
    add(pivots_, group_.splat(-1));
  }

  OMF_INLINE Product<V> unscaled_determinant() {
    Product<V> det = determinant(group_, a_, pivots_);
    for (int32_t k = 0; is_scaled_ && k < a_.rows; ++k) {
      det.exponent = det.exponent - shifts_.rows(k) - shifts_.columns(k);
    }
    return det;
  }

  OMF_INLINE void write_determinant() {
    const auto [mantissa, exponent] = unscaled_determinant();
    if (goal_ == kDeterminant) {
      return linalg::write_value(group_, kResult, linalg::shifted(mantissa, exponent));
    }
    constexpr T kLn2 = T(0.6931471805599453094);
    linalg::write_value(group_, kLogarithm, fma(exponent, kLn2, log(abs(mantissa))));
    // Routed calls, which alone want factors, give NaN the sign 0, as torch does.
    const V neither = group_.wants(kFactors) ? group_.splat(0) : abs(mantissa);
    linalg::write_value(group_, kResult,
                        select(mantissa > T(0), T(1), select(mantissa < T(0), T(-1), neither)));
  }

  OMF_INLINE void write_solution() {
    const B x = goal_ == kSolution ? b_ : group_.block(a_.rows, a_.rows);
    if (goal_ != kSolution) linalg::fill_with_identity(x);
    eliminate(a_, pivots_, x);
    if (goal_ == kAdjugate) {
      multiply_by_adjugate(a_, x, Range<T>::kLargestAdjugate);
      const Product<V> det = unscaled_determinant();
      multiply(x, det.mantissa);
      is_scaled_ ? add(shifts_.columns, det.exponent) : linalg::shift_all(x, det.exponent);
    } else {
      linalg::solve_upper(a_, Diagonal::kStored, x);
    }
    if (is_scaled_) undo_shifts(x);
    if (!group_.wants(kInfo)) spoil_if_not_finite(x);
    group_.write(kResult, x);
  }

  // A^-1 = C (R A C)^-1 R. A right side has had R already, and shifts of its own.
  OMF_INLINE void undo_shifts(const B& x) {
    multiply(shifts_.right_sides, group_.splat(-1));
    linalg::shift_entries(x, shifts_.columns, b_.columns > 0 ? shifts_.right_sides : shifts_.rows);
  }

  // An inf or NaN anywhere in A reaches U's diagonal, but dividing by inf leaves no trace in x.
  OMF_INLINE void spoil_if_not_finite(const B& x) {
    V zero_or_nan = group_.splat(0);
    for (int32_t k = 0; k < a_.rows; ++k) zero_or_nan = fma(a_(k, k), T(0), zero_or_nan);
    if (group_.any(~(zero_or_nan == T(0)))) multiply(x, zero_or_nan + T(1));
  }

  OMF_INLINE void solve_from_factors() {
    Extremes<V> sizes = no_extremes(group_);
    for (int32_t j = 0; j < a_.columns; ++j) sizes.include(largest(column_of_u(a_, j)));
    sizes.include_rows(b_.transposed());
    is_scaled_ = group_.any(sizes.are_out_of_range());
    if (is_scaled_) equilibrate_factors(a_, b_, shifts_, goal_ == kTransposedSolution);

    add(pivots_, group_.splat(-1));
    if (goal_ == kTransposedSolution) {
      solve_transposed(a_, pivots_, b_);
    } else {
      eliminate(a_, pivots_, b_, true);
      linalg::solve_upper(a_, Diagonal::kStored, b_);
    }
    if (is_scaled_) undo_shifts(b_);
    group_.write(kResult, b_);
  }

  Group& group_;
  const Goal goal_;
  const B a_, b_, pivots_;
  const Shifts<B> shifts_;
  bool is_scaled_ = false;
};

struct Solver {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    Problem<Group>(group).solve();
  }
};

}  // namespace omf::lu
