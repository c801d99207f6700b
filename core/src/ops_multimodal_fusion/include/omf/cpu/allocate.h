// Results for CPU kernels, through torch's stable ABI.
#pragma once

#include <torch/csrc/stable/tensor.h>

#include <cstdint>
#include <cstdio>

#include "omf/cpu/huge_pages.h"
#include "omf/dense.h"

namespace omf::cpu {

using torch::stable::Tensor;
using Sizes = torch::headeronly::IntHeaderOnlyArrayRef;

inline Element element_of(const Tensor& tensor) { return element_named_by(tensor.scalar_type()); }

inline void* data_of(AtenTensorHandle handle) {
  void* data = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_data_ptr(handle, &data));
  return data;
}

// Directly, because torch::stable::empty looks its operator up by name, which costs a microsecond.
// `name` and `advice` are for the error, where the ABI would say only that a call failed.
inline AtenTensorHandle allocate_handle(const char* name, Sizes sizes, Sizes strides,
                                        torch::headeronly::ScalarType type,
                                        const char* advice = "") {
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
  uint64_t bytes = aoti_torch_dtype_element_size(code);
  for (const int64_t size : sizes) bytes *= size;
  if (bytes >= kLeastForHugePages) ask_for_huge_pages(data_of(handle), bytes);
  return handle;
}

inline Tensor allocate(const char* name, Sizes sizes, Sizes strides,
                       torch::headeronly::ScalarType type, const char* advice = "") {
  return Tensor(allocate_handle(name, sizes, strides, type, advice));
}

}  // namespace omf::cpu
