// What both torch bindings ask of a tensor before they treat it as a flat buffer.
#pragma once

#include <torch/headeronly/core/ScalarType.h>
#include <torch/headeronly/util/Exception.h>

#include "omf/element.h"

namespace omf {

inline Element element_named_by(torch::headeronly::ScalarType type) {
  using Type = torch::headeronly::ScalarType;
  if (type == Type::Float) return Element::kFloat32;
  if (type == Type::Double) return Element::kFloat64;
  if (type == Type::Half) return Element::kFloat16;
  if (type == Type::BFloat16) return Element::kBFloat16;
  if (type == Type::Int) return Element::kInt32;
  STD_TORCH_CHECK(type == Type::Long, "no kernel takes ", type);
  return Element::kInt64;
}

// Whether the elements fill one range of memory, in any order.
template <class Tensor>
bool is_dense(const Tensor& tensor) {
  if (tensor.is_contiguous()) return true;
  const auto sizes = tensor.sizes();
  const auto strides = tensor.strides();
  for (int64_t filled = 1; filled < tensor.numel();) {
    size_t d = 0;
    while (d < sizes.size() && (sizes[d] == 1 || strides[d] != filled)) ++d;
    if (d == sizes.size()) return false;
    filled *= sizes[d];
  }
  return true;
}

template <class Tensor>
bool same_layout(const Tensor& a, const Tensor& b) {
  if (!a.sizes().equals(b.sizes())) return false;
  if (a.is_contiguous() && b.is_contiguous()) return true;
  for (int64_t d = 0; d < a.dim(); ++d) {
    if (a.size(d) > 1 && a.stride(d) != b.stride(d)) return false;
  }
  return true;
}

}  // namespace omf
