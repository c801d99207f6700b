// One elementwise call on torch_npu's tensors. Python has cast the operands to one type and dealt
// with overlap.
#pragma once

#include <cstring>

#include "omf/dense.h"
#include "omf/elementwise/npu_plan.h"
#include "omf/npu/queue.h"
#include "omf/shapes.h"

namespace omf::engine {

// Laid out like the first operand that needs no broadcast.
inline at::Tensor allocate_result(at::TensorList operands, Shape shape, at::TensorOptions options) {
  const at::IntArrayRef sizes(shape.data(), shape.size());
  for (const at::Tensor& operand : operands) {
    if (operand.sizes() != sizes) continue;
    if (is_dense(operand)) return at::empty_strided(sizes, operand.strides(), options);
    return at::empty_strided(sizes, dense_strides(shape, operand.strides()), options);
  }
  return at::empty_strided(sizes, contiguous_strides(shape), options);
}

// Enters an operand in the call, and gives the tensor whose memory the kernel will read, if any.
// Addresses are taken now: by the time the queue runs, set_() may have moved a tensor.
inline at::Tensor add_operand(NpuCall& call, at::Tensor operand, const at::Tensor& out) {
  const int i = call.job.sources.count++;
  if (operand.is_cpu()) {
    call.job.sources.kinds[i] = Source::kBits;
    std::memcpy(&call.job.sources.bits[i], operand.const_data_ptr(), size_of(call.job.type));
    return {};
  }
  operand = npu::in_plain_format(operand);
  if (call.count > 1 && has_one_element_in_memory(operand.sizes(), operand.strides())) {
    call.job.sources.kinds[i] = Source::kOneElement;
  } else if (!same_layout(operand, out)) {
    operand = at::empty_strided(out.sizes(), out.strides(), out.options()).copy_(operand);
  }
  call.operands[i] = operand.data_ptr();
  return operand;
}

// Into `given` if that is defined, and otherwise into a new tensor.
inline at::Tensor call_on_npu(const NpuKernel& kernel, at::TensorList operands,
                              std::span<const Scalar> scalars, const at::Tensor& given) try {
  const Signature& signature = kernel.signature;
  const auto on_npu = std::ranges::find_if_not(operands, &at::Tensor::is_cpu);
  const at::Tensor& deciding = given.defined() ? given : *on_npu;
  NpuCall call{};
  call.job.type = element_named_by(deciding.scalar_type());
  if (size_of(call.job.type) > 4) throw Invalid("a kernel takes 16- or 32-bit tensors");
  if (is_integer(call.job.type) && !signature.takes_integers) {
    throw Invalid("this kernel takes float types");
  }
  Shape shapes[kMaxOperands];
  for (size_t i = 0; i < operands.size(); ++i) {
    const at::Tensor& x = operands[i];
    if (deciding.is_cpu() || x.scalar_type() != deciding.scalar_type() ||
        (x.device() != deciding.device() && !(x.is_cpu() && x.dim() == 0))) {
      throw Invalid("a kernel takes tensors of one device and type");
    }
    shapes[i] = x.sizes();
  }
  std::ranges::copy(scalars, call.scalars);
  check_scalars(signature, call.scalars);
  const std::vector<int64_t> shape = broadcast({shapes, operands.size()});
  if (given.defined()) check_output_shape(given.sizes(), shape);

  const c10::OptionalDeviceGuard guard(deciding.device());
  const bool in_place = given.defined() && is_dense(given) && npu::has_plain_format(given);
  const at::Tensor out = in_place ? given : allocate_result(operands, shape, deciding.options());
  call.count = out.numel();
  if (call.count == 0) return out;
  call.out = out.data_ptr();
  at::Tensor read[kMaxOperands];
  for (size_t i = 0; i < operands.size(); ++i) read[i] = add_operand(call, operands[i], out);
  plan(kernel, call, npu::query_device(out.device().index()));
  npu::enqueue(signature.name, {out, read[0], read[1], read[2], read[3], read[4]},
               [call](aclrtStream stream) { call.program->launch(call, stream); });
  return given.defined() && !in_place ? given.copy_(out) : out;
} catch (const Invalid& error) {
  throw std::runtime_error(std::string(kernel.signature.name) + ": " + error.what());
}

}  // namespace omf::engine
