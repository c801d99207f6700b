// The route to a declared kernel: real tensors, into torch's type and layout.
#pragma once

#include <torch/csrc/inductor/aoti_torch/generated/c_shim_cpu.h>

#include "omf/elementwise/cpu_casts.h"
#include "omf/elementwise/cpu_torch_strides.h"
#include "omf/route/slots.h"
#include "omf/route/torchs_kernel.h"

namespace omf::engine {

// The first of a route's fixed numbers, as _elementwise/route.py lists them. A place may be -1.
enum Setting { kUnroundedPlace, kCeilingPlace, kCeiling, kCeilingOfHalves, kSettings };

// Any strides will do for an output, and it may be an input.
inline bool can_write(const cpu::Tensor& out, CpuTensors operands, Shape shape) {
  if (!std::ranges::equal(out.sizes(), shape)) return false;
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] > 1 && out.stride(d) == 0) return false;
  }
  return std::ranges::all_of(operands, [&](const cpu::Tensor* x) {
    return !address_ranges_overlap(*x, out) ||
           (x->const_data_ptr() == out.const_data_ptr() && same_layout(*x, out) &&
            x->element_size() == out.element_size());
  });
}

// Only an output with no memory: any other might grow over an input. Python raises the errors.
inline bool make_contiguous_room(const cpu::Tensor& out, Shape shape) {
  int64_t bytes = -1;
  aoti_torch_get_storage_size(out.get(), &bytes);
  if (bytes != 0 || out.numel() != 0 || std::ranges::equal(out.sizes(), shape)) return false;
  if (!aoti_torch_cpu_resize_(out.get(), shape.data(), shape.size(), nullptr)) return true;
  // torch sets the shape before it finds that the memory, such as numpy's, cannot grow.
  const int64_t none = 0;
  TORCH_ERROR_CODE_CHECK(aoti_torch_cpu_resize_(out.get(), &none, 1, nullptr));
  return false;
}

template <class T>
bool has_element_above(const cpu::Tensor& dense, T ceiling) {
  const T* const values = static_cast<const T*>(dense.const_data_ptr());
  int found = 0;  // not a bool, with which the loop stays scalar
  for (int64_t i = 0, count = dense.numel(); i < count; ++i) found |= values[i] > ceiling;
  return found;
}

// Why the call is torch's, or null. `x` has that type.
inline const char* check_ceiling(const char* name, const cpu::Tensor& x, TorchType type,
                                 double ceiling) {
  if (is_half(type) || !is_dense(x)) {
    return check_ceiling(name, converted(name, x, TorchType::Double), TorchType::Double, ceiling);
  }
  const bool is_above = type == TorchType::Float ? has_element_above<float>(x, ceiling)
                                                 : has_element_above<double>(x, ceiling);
  if (!is_above) return nullptr;
  static thread_local std::map<double, std::string> reasons;  // counts go by their addresses
  std::string& reason = reasons[ceiling];
  if (reason.empty()) reason = "an input has an element above " + std::to_string(int64_t(ceiling));
  return reason.c_str();
}

// torch's tensors become the inputs. Its numbers, then the fixed ones, become the scalars.
inline const char* route_elementwise(const Signature& signature, CpuKernel* kernel,
                                     const char* event, RouteCall& call) {
  const cpu::Tensor* given[kMaxRouteArguments];
  Scalar scalars[kMaxRouteArguments + kMaxScalars];
  size_t count = 0, scalar_count = 0;
  for (int place = 0; place < call.arguments; ++place) {
    if (call.is_tensor(place)) {
      given[count++] = &call.tensor(place);
    } else if (call.kind(place) == 'f') {
      scalars[scalar_count++] = {0, call.number<double>(place)};
    } else {
      const int64_t value =
          call.kind(place) == 'b' ? call.number<bool>(place) : call.number<int64_t>(place);
      scalars[scalar_count++] = {value, double(value)};
    }
  }
  for (const double x : call.fixed.subspan(kSettings)) scalars[scalar_count++] = {int64_t(x), x};

  const CpuTensors originals(given, count);
  Shape shape = shape_of(given[0]->sizes());
  TorchType type = given[0]->scalar_type();
  bool casts = !is_float(type), flat = given[0]->is_contiguous(), broadcasts = false;
  for (const cpu::Tensor* x : originals.subspan(1)) {
    const Shape own = shape_of(x->sizes());
    const bool is_alike = std::ranges::equal(own, shape);
    casts = casts || x->scalar_type() != type;
    flat = flat && is_alike && x->is_contiguous();
    broadcasts = broadcasts || !(is_alike || own.empty() || shape.empty());
    if (shape.empty()) shape = own;
  }
  if (casts) {
    const std::optional<TorchType> found = promoted(originals);
    if (!found) return kForPython;
    type = *found;
  }
  std::vector<int64_t> joint;
  const char* reason = kForPython;  // Python's error names the scalar and its range
  try {
    check_scalars(signature, scalars);
    reason = "the shapes do not broadcast";
    if (broadcasts) shape = joint = result_shape(originals);
  } catch (const Invalid&) {
    return reason;
  }

  const int unrounded = call.fixed[kUnroundedPlace];
  const bool widens = is_half(type) && unrounded >= 0 && given[unrounded]->scalar_type() != type;
  const TorchType lanes = widens ? TorchType::Float : type;
  std::optional<cpu::Tensor> copies[kMaxInputs];
  const cpu::Tensor* inputs[kMaxInputs];
  for (int i = 0; i < int(count); ++i) {
    inputs[i] = given[i];
    if (!casts) continue;
    for (const TorchType to : {i == unrounded ? lanes : type, lanes}) {
      if (inputs[i]->scalar_type() == to) continue;
      inputs[i] = &*(copies[i] = converted(signature.name, *inputs[i], to));
    }
  }
  const CpuTensors operands(inputs, count);
  if (const int place = call.fixed[kCeilingPlace]; place >= 0) {
    const double ceiling = call.fixed[is_half(type) ? kCeilingOfHalves : kCeiling];
    if ((reason = check_ceiling(signature.name, *inputs[place], lanes, ceiling))) return reason;
  }

  const std::optional<cpu::Tensor>& out = call.given(0);
  const TorchType out_type = out ? out->scalar_type() : type;
  static constexpr int64_t kOne = 1;
  Output output{nullptr, shape, {&kOne, std::min<size_t>(shape.size(), 1)}};
  std::vector<int64_t> strides;
  if (out) {
    if (!is_float(out_type) || (out_type != type && (widens || call.row_major))) return kForPython;
    if (!can_write(*out, originals, shape) && !(flat && make_contiguous_room(*out, shape))) {
      return kForPython;
    }
    output = output_of(*out);
    flat = flat && out->is_contiguous();
  } else {
    if (shape.size() > 1) {
      strides = flat || call.row_major ? contiguous_strides(shape) : torch_strides(operands, shape);
      output.strides = strides;
    }
    if (widens) {
      call.result(0, signature.name, shape, output.strides, type);
    } else {
      output.data = call.result_data(0, signature.name, shape, output.strides, type, "");
    }
  }
  call.announce(event);
  if (out_type == lanes) {
    fill(output, signature, kernel, element_named_by(lanes), operands, scalars, flat);
  } else {
    copy_into(*out, call_on_cpu(signature, kernel, operands, scalars, nullptr));
  }
  return kRouted;
}

// For a function of two tensors.
inline void decline_elementwise(void* function, RouteCall& call) {
  call_torchs_kernel<1>(function, call, call.tensor(0).get(), call.tensor(1).get());
}

}  // namespace omf::engine
