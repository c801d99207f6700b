// Joins Ascend kernels to torch_npu. Python has already checked, cast and laid out the arguments;
// the checks here only keep a direct call from reading the wrong memory.
#pragma once

#include <ATen/ATen.h>
#include <torch/library.h>
#include <torch_npu/csrc/core/npu/NPUFormat.h>
#include <torch_npu/csrc/core/npu/NPUFunctions.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <atomic>
#include <memory>

#include "omf/dense.h"
#include "omf/npu/runtime.h"

namespace omf::npu {

inline std::atomic<int64_t> launches{0};

// `tensor` with its bytes where its strides say, which torch_npu's blocked formats break.
inline at::Tensor in_plain_format(const at::Tensor& tensor) {
  const int64_t format = at_npu::native::get_npu_format(tensor);
  const bool plain = format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW ||
                     format == ACL_FORMAT_NHWC || format == ACL_FORMAT_NCDHW;
  if (plain) return tensor;
  return at::empty_strided(tensor.sizes(), tensor.strides(), tensor.options())
      .copy_(at_npu::native::npu_format_cast(tensor, ACL_FORMAT_ND));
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
  // The queue drops its tasks on a thread that starts with no device. Without the caching
  // allocator, freeing memory there could not wait for the kernel.
  ~HeldMemory() {
    int32_t current = 0;
    if (aclrtGetDevice(&current) != ACL_SUCCESS) c10_npu::SetDevice(device_);
  }

 private:
  c10::DeviceIndex device_;
  c10::SmallVector<c10::Storage, 4> storages_;
};

// Runs `launch(stream)`, which must not fail, in its turn in torch_npu's task queue: later, and on
// another thread. `tensors` live until then. The caller has made their device the current one.
template <class Function>
void enqueue(const char* name, std::initializer_list<at::Tensor> tensors, Function launch) {
  const auto held = std::make_shared<HeldMemory>(tensors);
  // stream(false) leaves the queue alone; stream() would wait for it to drain.
  const aclrtStream stream = c10_npu::getCurrentNPUStream().stream(false);
  at_npu::native::OpCommand::RunOpApiV2(name, [launch, stream, held]() -> int {
    launch(stream);
    ++launches;
    return 0;
  });
}

namespace detail {

template <class Operator>
at::Tensor run_elementwise(at::Tensor x, at::Tensor y, int order) {
  const c10::OptionalDeviceGuard guard(x.device());
  const Element type = element_named_by(x.scalar_type());
  TORCH_CHECK(size_of(type) <= 4 && is_dense(x), "a kernel takes dense 16- or 32-bit tensors");
  at::Tensor out = at::empty_strided(x.sizes(), x.strides(), x.options());
  if (x.numel() == 0) return out;
  x = in_plain_format(x);
  if (y.defined()) y = in_plain_format(y);
  OmfLaunch* launcher = elementwise_launcher<Operator>();
  const Device device = query_device(x.device().index());
  const Tiling tiling = plan<Operator>(x.numel(), type, y.defined() ? 2 : 1, order, device);
  // Addresses are taken now: by the time the queue runs, set_() may have moved a tensor.
  const Launch launch{type,           order,  x.data_ptr(), y.defined() ? y.data_ptr() : nullptr,
                      out.data_ptr(), tiling, nullptr};
  enqueue(Operator::kName, {x, y, out}, [launcher, launch](aclrtStream stream) {
    Launch on_stream = launch;
    on_stream.stream = stream;
    launcher(on_stream);
  });
  return out;
}

}  // namespace detail

// `name(Tensor x, int order) -> Tensor`
template <class Operator>
at::Tensor unary(const at::Tensor& x, int64_t order) {
  TORCH_CHECK(x.is_floating_point(), "this kernel takes float types");
  TORCH_CHECK(order >= 0 && order <= Operator::kMaxOrder, "this kernel has no order ", order);
  return detail::run_elementwise<Operator>(x, {}, static_cast<int>(order));
}

// `name(Tensor x, Tensor y) -> Tensor`
template <class Operator>
at::Tensor binary(const at::Tensor& x, const at::Tensor& y) {
  TORCH_CHECK(x.device() == y.device() && x.scalar_type() == y.scalar_type() && same_layout(x, y),
              "a kernel takes tensors of one device, type and layout");
  return detail::run_elementwise<Operator>(x, y, 0);
}

}  // namespace omf::npu

// How many kernels this library has launched. Tests read it to prove that ours ran.
extern "C" __attribute__((visibility("default"), used)) inline int64_t omf_npu_launches() {
  return omf::npu::launches;
}
