#include "omf/matrix/cpu_call.h"

#include "binding/kernels.h"

namespace omf::eigh {

static Refusal differentiate(Call& call, const Tensor& vectors, const Tensor& of_vectors,
                             const Tensor& rows) {
  OMF_OR_REFUSE(matrix::refuse_squares(vectors, kMaxOrder));
  const int64_t n = matrix::rows_of(vectors);
  const auto is_by_n = [n](const Tensor& x, int64_t height) {
    return x.dim() >= 2 && matrix::rows_of(x) == height && matrix::columns_of(x) == n &&
           x.numel() > 0;
  };
  if (!is_by_n(of_vectors, n) || !is_by_n(rows, 3)) return matrix::kMismatch;
  OMF_OR_REFUSE(call.input(kMatrix, vectors));
  OMF_OR_REFUSE(call.input(kOfVectors, of_vectors));
  OMF_OR_REFUSE(call.input(kRows, rows));
  call.output(kGradient, matrix::row_major(n, n));
  return call.run(kDifferentiate, {int32_t(n * n + 3 * n)});
}

}  // namespace omf::eigh

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, library) {
  const omf::matrix::Binder binder{library};
  omf::eigh::bind(binder);
  binder.kernel<omf::eigh::differentiate>("_eigh_gradient");
}
