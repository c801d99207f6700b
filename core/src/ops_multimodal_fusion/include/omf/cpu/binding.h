// Joins CPU kernels to torch through its stable ABI. Python has already checked, cast and laid out
// the arguments; the checks here only keep a direct call from reading the wrong memory.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>
#include <torch/csrc/stable/tensor.h>

#include <algorithm>

#include "omf/cpu/allocate.h"
#include "omf/cpu/span.h"
#include "omf/dense.h"

namespace omf::cpu {

using torch::stable::Tensor;

inline Element element_of(const Tensor& tensor) { return element_named_by(tensor.scalar_type()); }

namespace detail {

inline Tensor run_elementwise(Kernel kernel, Element type, const Tensor& x, const Tensor* y,
                              int order, int64_t grain) {
  STD_TORCH_CHECK(is_dense(x), "a kernel takes dense tensors");
  Tensor out = allocate("an elementwise kernel", x.sizes(), x.strides(), x.scalar_type());
  const auto* x_bytes = static_cast<const char*>(x.const_data_ptr());
  const auto* y_bytes = y ? static_cast<const char*>(y->const_data_ptr()) : nullptr;
  auto* out_bytes = static_cast<char*>(out.mutable_data_ptr());
  const auto run = [&](int64_t begin, int64_t end) {
    const int64_t offset = begin * size_of(type);
    kernel({type, x_bytes + offset, y ? y_bytes + offset : nullptr, out_bytes + offset, end - begin,
            order});
  };
  const int64_t count = x.numel();
  if (count > grain) {
    torch::stable::parallel_for(0, count, grain, run);
  } else {
    run(0, count);  // even declining to start threads is a few percent of a small call
  }
  return out;
}

}  // namespace detail

// `name(Tensor x, int order) -> Tensor`, for the float types and orders 0 to kMaxOrder.
template <Kernel kernel, int kMaxOrder = 0>
Tensor unary(Tensor x, int64_t order) {
  constexpr int64_t kGrain = 8192;  // about 10 microseconds, the price of waking a thread
  const Element type = element_of(x);
  STD_TORCH_CHECK(!is_integer(type), "this kernel takes float types");
  STD_TORCH_CHECK(order >= 0 && order <= kMaxOrder, "this kernel has no order ", order);
  return detail::run_elementwise(kernel, type, x, nullptr, static_cast<int>(order), kGrain);
}

// `name(Tensor x, Tensor y) -> Tensor`, for every Element.
template <Kernel kernel>
Tensor binary(Tensor x, Tensor y) {
  constexpr int64_t kGrain = 32768;
  const Element type = element_of(x);
  STD_TORCH_CHECK(element_of(y) == type && same_layout(x, y),
                  "a kernel takes tensors of one type and layout");
  return detail::run_elementwise(kernel, type, x, &y, 0, kGrain);
}

}  // namespace omf::cpu
