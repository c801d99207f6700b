// Results for CPU kernels, through torch's stable ABI.
#pragma once

#include <torch/csrc/stable/tensor.h>

#include <cstdint>
#include <cstdio>

namespace omf::cpu {

using Sizes = torch::headeronly::IntHeaderOnlyArrayRef;

// Directly, because torch::stable::empty looks its operator up by name, which costs a microsecond.
// `name` and `advice` are for the error, where the ABI would say only that a call failed.
inline torch::stable::Tensor allocate(const char* name, Sizes sizes, Sizes strides,
                                      torch::headeronly::ScalarType type, const char* advice = "") {
  const auto code = torch::stable::detail::to<int32_t>(torch::stable::detail::from(type));
  AtenTensorHandle handle = nullptr;
  if (aoti_torch_empty_strided(sizes.size(), sizes.data(), strides.data(), code,
                               aoti_torch_device_type_cpu(), 0, &handle) != TORCH_SUCCESS) {
    long double bytes = aoti_torch_dtype_element_size(code);  // may not fit 64 bits
    for (const int64_t size : sizes) bytes *= size;
    char amount[64];
    std::snprintf(amount, sizeof amount, "%.0Lf bytes (%.3Lg GiB)", bytes, bytes / (1 << 30));
    STD_TORCH_CHECK(false, name, ": out of memory: asked for a result of ", amount, advice);
  }
  return torch::stable::Tensor(handle);
}

}  // namespace omf::cpu
