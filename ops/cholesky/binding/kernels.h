// The kernels and the route, for both devices. See omf/matrix/call.h.
#pragma once

#include "kernel/size_limits.h"
#include "kernel/task.h"

namespace omf::cholesky {

using matrix::Call, matrix::Refusal, matrix::Tensor, matrix::View;

// An upper factor is the transposed lower one of the transposed matrix.
inline Refusal describe(Call& call, const Tensor& a, bool upper) {
  OMF_OR_REFUSE(matrix::refuse_squares(a, kMaxOrder));
  OMF_OR_REFUSE(call.input(kMatrix, a, upper ? View::kTransposed : View::kMatrix));
  const int64_t n = matrix::rows_of(a);
  call.output(kResult, matrix::column_major(n, n).transposed(upper));
  return nullptr;
}

inline Refusal run(Call& call, const Tensor& a, Option option) {
  return call.run(option, needs_of(option, int32_t(matrix::rows_of(a))));
}

inline Refusal factor(Call& call, const Tensor& a, bool upper) {
  OMF_OR_REFUSE(describe(call, a, upper));
  return run(call, a, kFactor);
}

inline Refusal invert_factor(Call& call, const Tensor& lower) {
  OMF_OR_REFUSE(describe(call, lower, false));
  return run(call, lower, kInvertFactor);
}

inline Refusal factor_ex(Call& call, const Tensor& a, bool upper, bool check_errors) {
  OMF_OR_REFUSE(describe(call, a, upper));
  call.output(kInfo, matrix::kNumber.whole(), 1);
  OMF_OR_REFUSE(run(call, a, kFactor));
  return check_errors ? call.check_info(1, "linalg.cholesky_ex") : nullptr;
}

inline void bind(const matrix::Binder& binder) {
  binder.kernel<factor>("cholesky");
  binder.kernel<invert_factor>("_cholesky_inverse_factor");
  binder.route<factor_ex>("linalg_cholesky_ex");
}

}  // namespace omf::cholesky
