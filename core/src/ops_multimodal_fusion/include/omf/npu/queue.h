// What a binding needs to launch a kernel in its turn in torch_npu's task queue.
#pragma once

#include <ATen/ATen.h>
#include <torch/library.h>
#include <torch_npu/csrc/core/NPUStorageImpl.h>
#include <torch_npu/csrc/core/npu/NPUCachingAllocator.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUFunctions.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <atomic>
#include <cstdlib>
#include <memory>
#include <typeinfo>

#include "omf/dense.h"
#include "omf/npu/chip.h"

namespace omf::npu {

inline std::atomic<int64_t> launches{0};

// The chip, with as many cores as the current stream of torch's device `index` may take.
inline Device query_device(c10::DeviceIndex index) {
  return device_for_stream(c10_npu::getCurrentNPUStream(index).stream(false));
}

// Whether its bytes are where its strides say, which torch_npu's blocked formats break.
inline bool has_plain_format(const at::Tensor& tensor) {
  // A storage that torch made over foreign memory has no format, and torch_npu refuses to be asked.
  const c10::StorageImpl& storage = *tensor.storage().unsafeGetStorageImpl();
  if (typeid(storage) == typeid(c10::StorageImpl)) return true;
  const int64_t format = at_npu::native::get_npu_format(tensor);
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
         format == ACL_FORMAT_NCDHW;
}

// The same values and strides. Call it before any copy, which the 950 refuses for a blocked format.
inline at::Tensor in_plain_format(const at::Tensor& tensor) {
  if (has_plain_format(tensor)) return tensor;
  // torch_npu casts only a whole tensor rightly, not a view of one.
  const auto& layout =
      static_cast<torch_npu::NPUStorageImpl*>(tensor.storage().unsafeGetStorageImpl())->npu_desc_;
  const at::Tensor base = tensor.as_strided(layout.base_sizes_, layout.base_strides_, 0);
  return at_npu::native::npu_format_cast(base, ACL_FORMAT_ND)
      .as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

// torch_npu's caching allocator lends a freed block only to later work on the block's stream, and
// drains the queue and the device before it gives one back. So a launch need not hold its memory.
inline bool allocator_orders_reuse() {
  static const bool answer = [] {
    const char* uncached = std::getenv("PYTORCH_NO_NPU_MEMORY_CACHING");
    return !(uncached && std::atoi(uncached)) && c10_npu::NPUCachingAllocator::name() == "native";
  }();
  return answer;
}

// Keeps tensors' memory alive. Holding the tensors themselves would make the queue's thread take
// Python's lock to let go of them, which aborts a process that is exiting.
class HeldMemory {
 public:
  explicit HeldMemory(std::initializer_list<at::Tensor> tensors)
      : device_(tensors.begin()->device().index()) {
    for (const at::Tensor& tensor : tensors) {
      if (tensor.defined()) storages_.push_back(tensor.storage());
    }
  }
  // The queue drops its tasks on a thread that starts with no device, where freeing memory could
  // not wait for the kernel.
  ~HeldMemory() {
    int32_t current = 0;
    if (aclrtGetDevice(&current) != ACL_SUCCESS) c10_npu::SetDevice(device_);
  }

 private:
  c10::DeviceIndex device_;
  c10::SmallVector<c10::Storage, 4> storages_;
};

// Runs `launch(stream)` in its turn in torch_npu's task queue: later, and on another thread.
// The caller has made the device of `tensors` the current one, and may let go of them afterwards.
// If the runtime refuses the launch, torch_npu raises at a later call, as for its own operators.
template <class Function>
void enqueue(const char* name, std::initializer_list<at::Tensor> tensors, Function launch) {
  const auto held = allocator_orders_reuse() ? nullptr : std::make_shared<HeldMemory>(tensors);
  // stream(false) leaves the queue alone; stream() would wait for it to drain.
  const aclrtStream stream = c10_npu::getCurrentNPUStream().stream(false);
  at_npu::native::OpCommand::RunOpApiV2(name, [launch, stream, held]() -> int {
    const aclError status = status_of_launch([&] { launch(stream); });
    if (status == ACL_SUCCESS) ++launches;
    return status;
  });
}

}  // namespace omf::npu

// How many kernels this library has launched. Tests read it to prove that ours ran.
extern "C" __attribute__((visibility("default"), used)) inline int64_t omf_npu_launches() {
  return omf::npu::launches;
}
