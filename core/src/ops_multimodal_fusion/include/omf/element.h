// The element types that kernels take, free of torch and of ACL.
#pragma once

#include <cstdint>

namespace omf {

enum class Element : int32_t { kFloat16, kBFloat16, kFloat32, kFloat64, kInt32, kInt64 };

constexpr int size_of(Element type) {
  if (type == Element::kFloat16 || type == Element::kBFloat16) return 2;
  return type == Element::kFloat64 || type == Element::kInt64 ? 8 : 4;
}

constexpr bool is_integer(Element type) {
  return type == Element::kInt32 || type == Element::kInt64;
}

}  // namespace omf
