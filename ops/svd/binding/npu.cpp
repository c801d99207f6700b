#include <tuple>
#include <utility>
#include <vector>

#include "omf/npu/queue.h"
#include "tiling/tiling.h"

namespace omf::svd {
namespace {

using Outputs = std::tuple<at::Tensor, at::Tensor, at::Tensor>;

// The batch shape of `a` followed by `shape`, a vector or a column-major matrix.
at::Tensor allocate(const at::Tensor& a, std::initializer_list<int64_t> shape) {
  std::vector<int64_t> sizes(a.sizes().begin(), a.sizes().end() - 2);
  const size_t batch_rank = sizes.size();
  sizes.insert(sizes.end(), shape);
  std::vector<int64_t> strides(sizes.size());
  int64_t step = 1;
  for (size_t d = batch_rank; d < sizes.size(); ++d)
    strides[d] = std::exchange(step, step * sizes[d]);
  for (size_t d = batch_rank; d-- > 0;) strides[d] = std::exchange(step, step * sizes[d]);
  return at::empty_strided(sizes, strides, a.options());
}

uint8_t* address(const at::Tensor& tensor) { return static_cast<uint8_t*>(tensor.data_ptr()); }

// With Factors::kNone, only the middle output means anything.
Outputs run(const char* name, at::Tensor a, Factors factors) {
  TORCH_CHECK(a.dim() >= 2 && a.numel() > 0, name,
              ": this kernel takes matrices that are not empty");
  const int64_t m = a.size(-2), n = a.size(-1), rank = std::min(m, n);
  TORCH_CHECK(std::max(m, n) <= kMaxNpuSide, name, ": this kernel takes sides of at most ",
              kMaxNpuSide, ", got ", m, " x ", n);
  const at::ScalarType type = a.scalar_type();
  TORCH_CHECK(type == at::kFloat || type == at::kHalf || type == at::kBFloat16, name,
              ": this kernel takes float32, float16 or bfloat16, got ", type);

  const c10::OptionalDeviceGuard guard(a.device());
  const bool column_major = a.mT().is_contiguous();
  a = npu::in_plain_format(column_major ? a : a.contiguous());
  const npu::Device device = npu::query_device(a.device().index());
  const Problem problem{a.numel() / (m * n),    int32_t(m), int32_t(n), column_major,
                        element_named_by(type), factors};
  const Plan plan = make_plan(problem, device);
  TORCH_CHECK(plan.lanes > 0, name, ": ", m, " x ", n, " matrices do not fit a Unified Buffer of ",
              device.buffer_bytes, " bytes");

  const at::Tensor s = allocate(a, {rank});
  const bool vectors = factors != Factors::kNone, full = factors == Factors::kFull;
  const at::Tensor u = vectors ? allocate(a, {m, full ? m : rank}) : s;
  const at::Tensor vh = vectors ? allocate(a, {full ? n : rank, n}) : s;

  static Launcher* const launcher = npu::find_launcher<Launcher>("svd", "omf_launch_svd");
  const Launch launch{address(a), address(u), address(s), address(vh), plan};
  npu::enqueue(name, {a, u, s, vh}, [launch](aclrtStream stream) { launcher(launch, stream); });
  return {u, s, vh};
}

Outputs svd(const at::Tensor& a, bool full_matrices) {
  return run("svd", a, full_matrices ? Factors::kFull : Factors::kReduced);
}

at::Tensor svdvals(const at::Tensor& a) { return std::get<1>(run("svdvals", a, Factors::kNone)); }

}  // namespace

TORCH_LIBRARY_IMPL(_omf, PrivateUse1, m) {
  m.impl("svd", &svd);
  m.impl("svdvals", &svdvals);
}

}  // namespace omf::svd
