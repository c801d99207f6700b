// For plugins with a hand-written binding/npu.cpp: their omf_launch as one of torch's kernels.
#pragma once

#include "omf/compat/npu_runtime.h"
#include "omf/elementwise/npu_binding.h"

namespace omf::npu {

// `name(Tensor x, int order) -> Tensor`
template <class Operator>
at::Tensor unary(const at::Tensor& x, int64_t order) {
  TORCH_CHECK(x.is_floating_point(), "this kernel takes float types");
  TORCH_CHECK(order >= 0 && order <= Operator::kMaxOrder, "this kernel has no order ", order);
  TORCH_CHECK(is_dense(x), "a kernel takes dense 16- or 32-bit tensors");
  const engine::Scalar scalars[] = {{order, 0}};
  return engine::call_on_npu(detail::kernel_of<Operator>(1, Operator::kMaxOrder), {x}, scalars, {});
}

// `name(Tensor x, Tensor y) -> Tensor`
template <class Operator>
at::Tensor binary(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.device() == y.device() && is_dense(x) && same_layout(x, y),
              "a kernel takes dense tensors of one device and layout");
  return engine::call_on_npu(detail::kernel_of<Operator>(2, 0), {x, y}, {}, {});
}

}  // namespace omf::npu
