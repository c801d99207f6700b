// For plugins with a hand-written binding/cpu.cpp: a kernel over spans as one of torch's.
#pragma once

#include "omf/compat/cpu_span.h"
#include "omf/elementwise/cpu_binding.h"
#include "omf/elementwise/cpu_walk.h"

namespace omf::cpu {
namespace detail {

template <Kernel kernel>
void run_spans(const engine::Work& work, int64_t begin, int64_t end) {
  const auto loop = [](const engine::Block& block) {
    kernel({block.type, block.operands[0], block.operands[1], block.out, block.count,
            static_cast<int>(block.scalars->whole)});
  };
  engine::walk(loop, work, begin, end);
}

}  // namespace detail

// `name(Tensor x, int order) -> Tensor`, for the float types and orders 0 to kMaxOrder.
template <Kernel kernel, int kMaxOrder = 0>
Tensor unary(Tensor x, int64_t order) {
  static constexpr engine::Signature kSignature{
      "an elementwise kernel", 1, false, false, 8192, 1, {{"the order", true, 0, kMaxOrder}}};
  // The engine checks these too, but plugins' tests know them by these words.
  STD_TORCH_CHECK(!is_integer(element_of(x)), "this kernel takes float types");
  STD_TORCH_CHECK(order >= 0 && order <= kMaxOrder, "this kernel has no order ", order);
  const Tensor* const operands[] = {&x};
  const engine::Scalar scalar{order, 0};
  return engine::call_on_cpu(kSignature, detail::run_spans<kernel>, operands, &scalar, nullptr);
}

// `name(Tensor x, Tensor y) -> Tensor`, for every Element.
template <Kernel kernel>
Tensor binary(Tensor x, Tensor y) {
  static constexpr engine::Signature kSignature{
      "an elementwise kernel", 2, false, true, 32768, 0, {}};
  const Tensor* const operands[] = {&x, &y};
  const engine::Scalar no_order{};
  return engine::call_on_cpu(kSignature, detail::run_spans<kernel>, operands, &no_order, nullptr);
}

}  // namespace omf::cpu
