#include <tuple>
#include <vector>

#include "omf/matrix/npu_call.h"
#include "tiling/tiling.h"

namespace omf::svd {
namespace {

using matrix::column_major, matrix::Tensor, matrix::View;

// S, and then U and Vh if `vectors` are wanted.
std::vector<Tensor> run(const char* name, const Tensor& a, bool vectors, bool full) {
  TORCH_CHECK(a.dim() >= 2 && a.numel() > 0, name,
              ": this kernel takes matrices that are not empty");
  const int64_t m = a.size(-2), n = a.size(-1), rank = std::min(m, n), side = std::max(m, n);
  TORCH_CHECK(side <= kMaxNpuSide || (!full && side <= kMaxNpuLongSide && rank <= kMaxNpuShortSide),
              name, ": this kernel takes sides of at most ", kMaxNpuSide, ", got ", m, " x ", n,
              ". Without full matrices it takes up to ", kMaxNpuLongSide, " by ", kMaxNpuShortSide);

  const bool wide = m <= n;
  const int32_t long_columns = !vectors ? 0 : full ? side : rank;
  matrix::Call call(name);
  TORCH_CHECK(!call.input(kMatrix, a, wide ? View::kTransposed : View::kMatrix), name,
              ": this kernel takes float32, float16 or bfloat16, got ", a.scalar_type());
  call.output(kValues, matrix::vector_of(rank), 0);
  if (vectors) {
    call.output(wide ? kShortFactor : kLongFactor, column_major(m, full ? m : rank), 1);
    call.output(wide ? kLongFactor : kShortFactor, column_major(full ? n : rank, n).transposed(),
                2);
  }
  TORCH_INTERNAL_ASSERT(
      !call.run(solver_for(side, rank), needs_of(side, rank, long_columns), make_plan));
  return call.results();
}

std::tuple<Tensor, Tensor, Tensor> svd(const Tensor& a, bool full_matrices) {
  const std::vector<Tensor> results = run("svd", a, true, full_matrices);
  return {results[1], results[0], results[2]};
}

Tensor svdvals(const Tensor& a) { return run("svdvals", a, false, false)[0]; }

}  // namespace

TORCH_LIBRARY_IMPL(_omf, PrivateUse1, m) {
  matrix::Call::plugin = "svd";
  m.impl("svd", &svd);
  m.impl("svdvals", &svdvals);
}

}  // namespace omf::svd
