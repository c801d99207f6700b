// The kernels and the route, for both devices. See omf/matrix/call.h.
#pragma once

#include "kernel/task.h"

namespace omf::eigh {

using matrix::Call, matrix::Refusal, matrix::Tensor, matrix::View;

// Without vectors the second result is empty, as torch's is.
inline Refusal decompose(Call& call, const Tensor& a, bool upper, bool with_vectors) {
  OMF_OR_REFUSE(matrix::refuse_squares(a, kMaxOrder));
  OMF_OR_REFUSE(call.input(kMatrix, a, upper ? View::kTransposed : View::kMatrix));
  const int64_t n = matrix::rows_of(a);
  call.output(kValues, matrix::vector_of(n));
  call.output(kVectors, with_vectors ? matrix::column_major(n, n).transposed() : matrix::kNothing,
              1);
  return call.run(kDecompose, needs_of(int32_t(n)));
}

inline Refusal routed(Call& call, const Tensor& a, std::string_view triangle, bool with_vectors) {
  const bool upper = triangle == "U" || triangle == "u";
  if (!upper && triangle != "L" && triangle != "l") return "UPLO is not L or U";
  OMF_OR_REFUSE(decompose(call, a, upper, with_vectors));
  return call.check_for_nan(kValues);  // whether that raises is up to torch's LAPACK
}

inline void bind(const matrix::Binder& binder) {
  binder.kernel<decompose>("eigh");
  binder.route<routed>("_linalg_eigh");
}

}  // namespace omf::eigh
