// One elementwise call on CPU tensors, through torch's stable ABI. Python has cast the operands to
// one type and dealt with overlap.
#pragma once

#include <torch/csrc/stable/library.h>
#include <torch/csrc/stable/ops.h>

#include "omf/cpu/allocate.h"
#include "omf/dense.h"
#include "omf/elementwise/cpu_work.h"
#include "omf/shapes.h"

namespace omf::engine {

using CpuTensors = std::span<const torch::stable::Tensor* const>;

inline Shape shape_of(cpu::Sizes values) { return {values.data(), values.size()}; }

inline std::vector<int64_t> result_shape(CpuTensors operands) {
  Shape shapes[kMaxOperands];
  for (size_t i = 0; i < operands.size(); ++i) shapes[i] = shape_of(operands[i]->sizes());
  return broadcast({shapes, operands.size()});
}

// Laid out like the first operand that needs no broadcast.
inline torch::stable::Tensor allocate_result(const char* name, CpuTensors operands,
                                             torch::headeronly::ScalarType type) {
  const std::vector<int64_t> shape = result_shape(operands);
  for (const torch::stable::Tensor* operand : operands) {
    if (!std::ranges::equal(operand->sizes(), shape)) continue;
    if (is_dense(*operand)) return cpu::allocate(name, shape, operand->strides(), type);
    return cpu::allocate(name, shape, dense_strides(shape, shape_of(operand->strides())), type);
  }
  return cpu::allocate(name, shape, contiguous_strides(shape), type);
}

// Where a result goes. A new one needs no tensor of the stable ABI, which is slow to make.
struct Output {
  void* data;
  Shape shape, strides;
};

// Before the inputs are read: taking its address may end a lazy copy, and move one that it also is.
inline Output output_of(const torch::stable::Tensor& out) {
  return {out.mutable_data_ptr(), shape_of(out.sizes()), shape_of(out.strides())};
}

// Orders the dimensions as the output lies in memory, and joins those that every tensor can.
inline void collapse(Work& work, CpuTensors operands, const Output& out) {
  const Shape shape = out.shape;
  size_t order[kMaxRank];
  int count = 0;
  for (size_t d = shape.size(); d-- > 0;) {
    if (shape[d] > 1) order[count++] = d;
  }
  std::ranges::sort(order, order + count, {}, [&](size_t d) { return out.strides[d]; });

  for (int i = 0; i <= kOut; ++i) {
    std::fill_n(work.strides[i], std::max(count, 2), 0);
    if (i >= work.operands && i != kOut) continue;
    const Shape sizes = i == kOut ? shape : shape_of(operands[i]->sizes());
    const Shape strides = i == kOut ? out.strides : shape_of(operands[i]->strides());
    for (int k = 0; k < count; ++k) {
      work.strides[i][k] = broadcast_stride(sizes, strides, order[k], shape.size());
    }
  }
  work.sizes[0] = work.sizes[1] = 1;
  int rank = 0;
  for (int k = 0; k < count; ++k) {
    const bool joins = rank > 0 && std::ranges::all_of(work.strides, [&](const int64_t* strides) {
                         return strides[k] == strides[rank - 1] * work.sizes[rank - 1];
                       });
    if (joins) {
      work.sizes[rank - 1] *= shape[order[k]];
      continue;
    }
    for (int64_t* strides : work.strides) strides[rank] = strides[k];
    work.sizes[rank++] = shape[order[k]];
  }
  work.rank = std::max(rank, 2);
}

// Checks nothing. With `flat`, all the tensors are contiguous and of one shape.
inline void fill(const Output& out, const Signature& signature, CpuKernel* kernel, Element type,
                 CpuTensors operands, const Scalar* scalars, bool flat) {
  int64_t count = 1;
  for (const int64_t size : out.shape) count *= size;
  if (count == 0) return;
  Work work;
  work.first = {type, count, {}, out.data, scalars};
  work.operands = static_cast<int>(operands.size());
  for (int i = 0; i < work.operands; ++i) work.first.operands[i] = operands[i]->const_data_ptr();
  work.rank = 0;
  if (!flat) collapse(work, operands, out);
  if (count > signature.grain) {
    torch::stable::parallel_for(0, count, signature.grain,
                                [&](int64_t begin, int64_t end) { kernel(work, begin, end); });
  } else {
    kernel(work, 0, count);  // even declining to start threads is a few percent of a small call
  }
}

// Into `*given` if there is one, and otherwise into a new tensor.
inline torch::stable::Tensor call_on_cpu(const Signature& signature, CpuKernel* kernel,
                                         CpuTensors operands, const Scalar* scalars,
                                         const torch::stable::Tensor* given) try {
  const torch::stable::Tensor& first = *operands[0];
  const auto torch_type = first.scalar_type();
  const Element type = element_named_by(torch_type);
  if (is_integer(type) && !signature.takes_integers) throw Invalid("this kernel takes float types");
  check_scalars(signature, scalars);
  bool flat = first.is_contiguous();
  const auto compare = [&](const torch::stable::Tensor& other) {
    if (other.scalar_type() != torch_type) throw Invalid("a kernel takes tensors of one type");
    flat = flat && other.is_contiguous() && other.sizes().equals(first.sizes());
  };
  for (const torch::stable::Tensor* operand : operands.subspan(1)) compare(*operand);
  if (given) compare(*given);
  if (given && !flat) check_output_shape(shape_of(given->sizes()), result_shape(operands));
  torch::stable::Tensor out =
      given  ? *given
      : flat ? cpu::allocate(signature.name, first.sizes(), first.strides(), torch_type)
             : allocate_result(signature.name, operands, torch_type);

  fill(output_of(out), signature, kernel, type, operands, scalars, flat);
  return out;
} catch (const Invalid& error) {
  throw std::runtime_error(std::string(signature.name) + ": " + error.what());
}

}  // namespace omf::engine
