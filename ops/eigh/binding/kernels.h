// The kernels and the route, for both devices. See omf/linalg/call.h.
#pragma once

#include "kernel/task.h"

namespace omf::eigh {

using linalg::Call, linalg::Refusal, linalg::Tensor, linalg::View;

// Without vectors the second result is empty, as torch's is.
inline Refusal decompose(Call& call, const Tensor& a, bool upper, bool with_vectors) {
  OMF_OR_REFUSE(linalg::refuse_squares(a, kMaxOrder));
  OMF_OR_REFUSE(call.input(kMatrix, a, upper ? View::kTransposed : View::kMatrix));
  const int64_t n = linalg::rows_of(a);
  call.output(kValues, linalg::vector_of(n));
  call.output(kVectors, with_vectors ? linalg::column_major(n, n).transposed() : linalg::kNothing,
              1);
  return call.run(kDecompose, needs_of(int32_t(n)));
}

inline Refusal routed(Call& call, const Tensor& a, std::string_view triangle, bool with_vectors) {
  const bool upper = triangle == "U" || triangle == "u";
  if (!upper && triangle != "L" && triangle != "l") return "UPLO is not L or U";
  OMF_OR_REFUSE(decompose(call, a, upper, with_vectors));
  return call.check_for_nan(kValues);  // whether that raises is up to torch's LAPACK
}

inline void bind(const linalg::Binder& binder) {
  binder.kernel<decompose>("eigh");
  binder.route<routed>("_linalg_eigh");
}

}  // namespace omf::eigh
