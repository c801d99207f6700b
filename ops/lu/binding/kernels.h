// The kernels and the routes, for both devices. See omf/matrix/call.h.
#pragma once

#include "kernel/task.h"

namespace omf::lu {

using matrix::Call, matrix::Refusal, matrix::ScalarType, matrix::Tensor, matrix::View;
using matrix::columns_of, matrix::kNumber, matrix::rows_of;

inline View view_of(bool transposed) { return transposed ? View::kTransposed : View::kMatrix; }

inline Refusal read_squares(Call& call, const Tensor& a, bool transposed = false) {
  OMF_OR_REFUSE(matrix::refuse_squares(a, kMaxOrder));
  return call.input(kMatrix, a, view_of(transposed));
}

inline Refusal run(Call& call, Goal goal, const Tensor& a, int64_t solutions = 0) {
  const int64_t side = std::max(rows_of(a), columns_of(a));
  return call.run(goal, needs_of(int32_t(side), int32_t(solutions)));
}

// The factors become result `first`, and the pivots the next.
inline void give_factors(Call& call, const Tensor& a, size_t first) {
  call.output(kFactors, matrix::column_major(rows_of(a), columns_of(a)), first);
  call.output(kPivots, matrix::vector_of(std::min(rows_of(a), columns_of(a))).whole(), first + 1);
}

// Always from A^T, as torch does for a contiguous A, so that no layout changes the bits.
template <Goal kGoal>
Refusal determinant(Call& call, const Tensor& a) {
  OMF_OR_REFUSE(read_squares(call, a, true));
  call.output(kResult, kNumber);
  if (kGoal == kSignAndLogarithm) call.output(kLogarithm, kNumber, 1);
  return run(call, kGoal, a);
}

// `transposes` says that torch's derivative expects the factors of A^T if A is contiguous.
template <Goal kGoal>
Refusal determinant_and_factors(Call& call, const Tensor& a, bool transposes) {
  OMF_OR_REFUSE(read_squares(call, a, transposes && a.is_contiguous()));
  call.output(kResult, kNumber);
  if (kGoal == kSignAndLogarithm) call.output(kLogarithm, kNumber, 1);
  give_factors(call, a, kGoal == kSignAndLogarithm ? 2 : 1);
  return run(call, kGoal, a);
}

// The adjugate of A^T.
inline Refusal cofactors(Call& call, const Tensor& a) {
  OMF_OR_REFUSE(read_squares(call, a, true));
  call.output(kResult, matrix::row_major(rows_of(a), rows_of(a)));
  return run(call, kAdjugate, a, rows_of(a));
}

inline Refusal inv(Call& call, const Tensor& a) {
  OMF_OR_REFUSE(read_squares(call, a));
  call.output(kResult, matrix::column_major(rows_of(a), rows_of(a)));
  return run(call, kInverse, a, rows_of(a));
}

inline Refusal inv_ex(Call& call, const Tensor& a, bool check_errors) {
  OMF_OR_REFUSE(read_squares(call, a));
  call.output(kResult, matrix::column_major(rows_of(a), rows_of(a)));
  call.output(kInfo, kNumber.whole(), 1);
  OMF_OR_REFUSE(run(call, kInverse, a, rows_of(a)));
  return check_errors ? call.check_info(1, "linalg.inv_ex") : nullptr;
}

inline Refusal factor_ex(Call& call, const Tensor& a, bool pivot, bool check_errors) {
  if (!pivot) return "pivot is False";
  OMF_OR_REFUSE(matrix::refuse_matrices(a, kMaxOrder));
  OMF_OR_REFUSE(call.input(kMatrix, a));
  give_factors(call, a, 0);
  call.output(kInfo, kNumber.whole(), 2);
  OMF_OR_REFUSE(run(call, kOnlyFactors, a));
  return check_errors ? call.check_info(2, "torch.linalg.lu_factor_ex") : nullptr;
}

inline int64_t count_sides(const Tensor& b, View view) {
  return view == View::kVector ? 1 : view == View::kTransposed ? rows_of(b) : columns_of(b);
}

// Reads b, and gives result 0 in the same view and in torch's layout. With `as_vectors`, that is
// the layout that it would have without its last dimension.
inline Refusal pose_right_side(Call& call, const Tensor& a, const Tensor& b, View view,
                               bool as_vectors = false) {
  if (b.dim() < matrix::rank_of(view) || b.numel() == 0) return matrix::kNoMatrix;
  const bool is_vector = view == View::kVector, by_rows = view == View::kTransposed;
  const int64_t n = is_vector || by_rows ? columns_of(b) : rows_of(b);
  const int64_t sides = count_sides(b, view);
  if (n != rows_of(a) || b.scalar_type() != a.scalar_type()) return matrix::kMismatch;
  if (sides > kMaxRightSides) return "there are too many right-hand sides";
  OMF_OR_REFUSE(call.input(kRightSide, b, view));
  const matrix::Form form = is_vector ? matrix::vector_of(n)
                            : by_rows ? matrix::row_major(sides, n).transposed()
                                      : matrix::column_major(n, sides);
  call.output(kResult, form.interleaved(is_vector || (as_vectors && sides == 1)));
  return nullptr;
}

inline Refusal solve(Call& call, const Tensor& a, const Tensor& b, bool as_vectors) {
  OMF_OR_REFUSE(read_squares(call, a));
  OMF_OR_REFUSE(pose_right_side(call, a, b, View::kMatrix, as_vectors));
  return run(call, kSolution, a, columns_of(b));
}

// As torch.linalg.solve decides it.
inline bool holds_vectors(const Tensor& a, const Tensor& b) {
  return b.dim() == 1 || std::ranges::equal(b.sizes(), a.sizes().slice(0, a.dim() - 1));
}

// X A = B is A^T X^T = B^T. The factors have A's own batch, so where B's is larger a second run
// finds them again, to the bit.
inline Refusal solve_ex(Call& call, const Tensor& a, const Tensor& b, bool left, bool check_errors,
                        bool transposes) {
  transposes = transposes && a.is_contiguous();
  OMF_OR_REFUSE(read_squares(call, a, transposes));
  const View view = holds_vectors(a, b) ? View::kVector : view_of(!left);
  if (view == View::kVector && !left) return matrix::kMismatch;
  OMF_OR_REFUSE(pose_right_side(call, a, b, view));
  const Goal goal = transposes == left ? kTransposedSolution : kSolution;
  int64_t sides = count_sides(b, view);
  if (!std::ranges::equal(call.batch(), matrix::batch_sizes(a))) {
    OMF_OR_REFUSE(run(call, goal, a, std::exchange(sides, 0)));
    call.start_another_run();
    OMF_OR_REFUSE(call.input(kMatrix, a, view_of(transposes)));
  }
  give_factors(call, a, 1);
  call.output(kInfo, kNumber.whole(), 3);
  OMF_OR_REFUSE(run(call, goal, a, sides));
  return check_errors ? call.check_info(3, "torch.linalg.solve_ex") : nullptr;
}

inline Refusal lu_solve(Call& call, const Tensor& lu, const Tensor& pivots, const Tensor& b,
                        bool left, bool adjoint) {
  OMF_OR_REFUSE(read_squares(call, lu));
  if (pivots.scalar_type() != ScalarType::Int ||
      !std::ranges::equal(pivots.sizes(), lu.sizes().slice(0, lu.dim() - 1))) {
    return matrix::kMismatch;
  }
  if (!Call::all_within(pivots, 1, int32_t(rows_of(lu)))) return "a pivot is out of range";
  OMF_OR_REFUSE(call.input(kGivenPivots, pivots, View::kVector));
  OMF_OR_REFUSE(pose_right_side(call, lu, b, view_of(!left)));
  return run(call, left == adjoint ? kTransposedSolution : kSolution, lu,
             count_sides(b, view_of(!left)));
}

inline void bind(const matrix::Binder& binder) {
  binder.kernel<determinant<kDeterminant>>("det");
  binder.kernel<determinant<kSignAndLogarithm>>("slogdet");
  binder.kernel<cofactors>("_cofactors");
  binder.kernel<inv>("inv");
  binder.kernel<solve>("solve");
  binder.route<determinant_and_factors<kDeterminant>>("_linalg_det");
  binder.route<determinant_and_factors<kSignAndLogarithm>>("_linalg_slogdet");
  binder.route<inv_ex>("linalg_inv_ex");
  binder.route<factor_ex>("linalg_lu_factor_ex");
  binder.route<solve_ex>("_linalg_solve_ex");
  binder.route<lu_solve>("linalg_lu_solve");
}

}  // namespace omf::lu
