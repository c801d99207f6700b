// The route to a declared kernel: float tensors of one type, into torch's layout.
#pragma once

#include <numeric>

#include "omf/engine/cpu_binding.h"
#include "omf/engine/cpu_route.h"

namespace omf::engine {

// Dense strides, with the dimensions in `order` from the innermost.
inline std::vector<int64_t> strides_in_order(Shape sizes, std::span<const size_t> order) {
  std::vector<int64_t> strides(sizes.size());
  uint64_t step = 1;
  for (const size_t d : order) strides[d] = std::exchange(step, step * sizes[d]);
  return strides;
}

// Whether dimension `a` should lie outside `b`: 1, -1, or 0 if no operand's strides decide.
inline int lies_outside(CpuTensors operands, Shape shape, size_t a, size_t b) {
  for (const cpu::Tensor* operand : operands) {
    const auto stride = [&](size_t d) -> int64_t {
      const int64_t own = int64_t(d) + operand->dim() - int64_t(shape.size());
      return own < 0 || operand->size(own) != shape[d] ? 0 : operand->stride(own);
    };
    if (stride(a) == 0 || stride(b) == 0) continue;
    if (stride(a) != stride(b)) return stride(a) > stride(b) ? 1 : -1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

// The strides that torch gives an elementwise result, those of dimensions of size 1 included.
inline std::vector<int64_t> torch_strides(CpuTensors operands, Shape shape) {
  const auto all = [&](auto holds) { return std::ranges::all_of(operands, holds); };
  if (all([&](auto* x) { return std::ranges::equal(x->sizes(), shape); })) {
    if (all([](auto* x) { return x->is_contiguous(); })) return contiguous_strides(shape);
    if (shape.size() == 4) {
      const auto channels_last = strides_in_order(shape, std::array<size_t, 4>{1, 3, 2, 0});
      const auto is_so = [&](auto* x) {
        for (int d = 0; d < 4; ++d) {
          if (shape[d] != 1 && x->stride(d) != channels_last[d]) return false;
        }
        return true;
      };
      if (all(is_so)) return channels_last;
    }
    const auto first = operands[0]->strides();
    if (is_dense(*operands[0]) && all([&](auto* x) { return x->strides().equals(first); })) {
      return {first.begin(), first.end()};
    }
  }
  // An insertion sort that steps over dimensions with no order between them.
  std::vector<size_t> order(shape.size());
  std::iota(order.rbegin(), order.rend(), 0);
  for (size_t next = 1; next < order.size(); ++next) {
    for (size_t moving = next, other = next; other-- > 0;) {
      const int outside = lies_outside(operands, shape, order[other], order[moving]);
      if (outside < 0) break;
      if (outside > 0) std::swap(order[other], order[std::exchange(moving, other)]);
    }
  }
  if (std::is_sorted(order.rbegin(), order.rend())) return contiguous_strides(shape);
  return strides_in_order(shape, order);
}

// Any strides will do for an output, and it may be an input.
inline bool can_write(const cpu::Tensor& out, CpuTensors operands, Shape shape) {
  if (out.scalar_type() != operands[0]->scalar_type()) return false;
  if (!std::ranges::equal(out.sizes(), shape)) return false;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1 && out.stride(d) == 0) return false;
  }
  return std::ranges::all_of(operands, [&](const cpu::Tensor* x) {
    return !is_in_the_way(*x, out) ||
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
      const int64_t whole =
          call.kind(place) == 'b' ? call.number<bool>(place) : call.number<int64_t>(place);
      scalars[scalar_count++] = {whole, double(whole)};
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
  const char* reason = kForPython;  // which names the scalar and its range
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
    const auto strides = flat ? contiguous_strides(shape) : torch_strides(operands, shape);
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
