// The route to a declared kernel: float tensors of one type, into torch's layout.
#pragma once

#include "omf/elementwise/cpu_torch_strides.h"
#include "omf/route/slots.h"

namespace omf::engine {

// Any strides will do for an output, and it may be an input.
inline bool can_write(const cpu::Tensor& out, CpuTensors operands, Shape shape) {
  if (out.scalar_type() != operands[0]->scalar_type()) return false;
  if (!std::ranges::equal(out.sizes(), shape)) return false;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1 && out.stride(d) == 0) return false;
  }
  return std::ranges::all_of(operands, [&](const cpu::Tensor* x) {
    return !address_ranges_overlap(*x, out) ||
           (x->const_data_ptr() == out.const_data_ptr() && same_layout(*x, out));
  });
}

// torch's tensors become the inputs. Its numbers, then the fixed ones, become the scalars.
inline const char* route_elementwise(const Signature& signature, CpuKernel* kernel,
                                     const char* event, RouteCall& call) {
  using Type = torch::headeronly::ScalarType;
  const cpu::Tensor* inputs[kMaxRouteArguments];
  Scalar scalars[kMaxRouteArguments + kMaxScalars];
  size_t input_count = 0, scalar_count = 0;
  for (int place = 0; place < call.arguments; ++place) {
    if (call.is_tensor(place)) {
      inputs[input_count++] = &call.tensor(place);
    } else if (call.kind(place) == 'f') {
      scalars[scalar_count++] = {0, call.number<double>(place)};
    } else {
      const int64_t value =
          call.kind(place) == 'b' ? call.number<bool>(place) : call.number<int64_t>(place);
      scalars[scalar_count++] = {value, double(value)};
    }
  }
  for (const double value : call.fixed) scalars[scalar_count++] = {int64_t(value), value};
  const CpuTensors operands(inputs, input_count);

  const Type type = inputs[0]->scalar_type();
  if (type != Type::Float && type != Type::Double && type != Type::Half && type != Type::BFloat16) {
    return kForPython;
  }
  for (const cpu::Tensor* x : operands.subspan(1)) {
    if (x->scalar_type() != type) return kForPython;
  }
  const Shape first = shape_of(inputs[0]->sizes());
  const auto is_flat = [&](const cpu::Tensor* x) {
    return x->is_contiguous() && (x == inputs[0] || std::ranges::equal(x->sizes(), first));
  };
  const bool flat = std::ranges::all_of(operands, is_flat);
  std::vector<int64_t> joint;
  const char* reason = kForPython;  // Python's error names the scalar and its range
  try {
    check_scalars(signature, scalars);
    reason = "the shapes do not broadcast";
    if (!flat) joint = result_shape(operands);
  } catch (const Invalid&) {
    return reason;
  }
  const Shape shape = flat ? first : joint;
  const std::optional<cpu::Tensor>& out = call.given(0);
  const bool is_new = !out;
  if (is_new) {
    const auto strides =
        flat || call.row_major ? contiguous_strides(shape) : torch_strides(operands, shape);
    call.result(0, signature.name, shape, strides, type);
  } else if (!can_write(*out, operands, shape)) {
    return kForPython;
  }
  call.announce(event);
  fill(*out, signature, kernel, element_named_by(type), operands, scalars,
       flat && (is_new || out->is_contiguous()));
  return kRouted;
}

}  // namespace omf::engine
