// torch's type promotion for a real function, and the casts that follow from it.
#pragma once

#include "omf/elementwise/cpu_binding.h"
#include "omf/route/call.h"

namespace omf::engine {

using TorchType = torch::headeronly::ScalarType;

inline bool is_half(TorchType type) {
  return type == TorchType::Half || type == TorchType::BFloat16;
}

inline bool is_float(TorchType type) {
  return type == TorchType::Float || type == TorchType::Double || is_half(type);
}

inline bool is_integer_or_bool(TorchType type) {
  using enum TorchType;
  for (const TorchType each : {Long, Int, Bool, Byte, Char, Short, UInt16, UInt32, UInt64}) {
    if (type == each) return true;
  }
  return false;
}

// As `float_type` in _elementwise/operands.py. Empty if a type is one that no kernel takes.
inline std::optional<TorchType> promoted(CpuTensors operands) {
  std::optional<TorchType> widest[2];  // of the 0-d floats, and of the others
  for (const cpu::Tensor* x : operands) {
    const TorchType type = x->scalar_type();
    if (is_integer_or_bool(type)) continue;
    if (!is_float(type)) return std::nullopt;
    std::optional<TorchType>& so_far = widest[x->dim() > 0];
    const bool has_double = type == TorchType::Double || so_far == TorchType::Double;
    so_far = so_far.value_or(type) == type ? type
             : has_double                  ? TorchType::Double
                                           : TorchType::Float;
  }
  return widest[1] ? widest[1] : widest[0] ? widest[0] : default_float_type();
}

inline void copy_into(const cpu::Tensor& out, const cpu::Tensor& x) {
  TORCH_ERROR_CODE_CHECK(aoti_torch_copy_(out.get(), x.get(), false));
}

// A dense copy, laid out as by `Tensor.to`.
inline cpu::Tensor converted(const char* name, const cpu::Tensor& x, TorchType type) {
  const cpu::Tensor* const alone = &x;
  cpu::Tensor copy = allocate_result(name, {&alone, 1}, type);
  copy_into(copy, x);
  return copy;
}

}  // namespace omf::engine
