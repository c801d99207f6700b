// torch's rule for the layout of an elementwise result.
#pragma once

#include <numeric>
#include <utility>

#include "omf/elementwise/cpu_binding.h"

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

}  // namespace omf::engine
