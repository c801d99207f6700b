// For plugins with a hand-written kernel/npu.asc. `Operator` is the struct in their
// tiling/tiling.h.
#pragma once

#include "omf/elementwise/npu_plan.h"
#include "omf/npu/chip.h"

namespace omf::npu {

template <class Operator>
OmfLaunch* elementwise_launcher() {
  static OmfLaunch* const launcher = find_launcher<OmfLaunch>(Operator::kName, "omf_launch");
  return launcher;
}

template <class Operator>
Tiling plan(int64_t count, Element type, int inputs, int order, const Device& device) {
  return engine::checked_tiling(Operator::kName, count, type, inputs, Operator::live_tiles(order),
                                device);
}

namespace detail {

template <class Operator>
constexpr engine::Signature signature_of(int inputs, int64_t max_order) {
  return {Operator::kName,
          inputs,
          false,
          inputs == 2,
          0,
          1,
          {{"the order", true, 0, double(max_order)}}};
}

// Their omf_launch as a kernel of the engine's, whose one scalar is the order.
template <class Operator>
engine::NpuKernel kernel_of(int inputs, int64_t max_order) {
  return {signature_of<Operator>(inputs, max_order),
          [](const engine::NpuCall& call) -> int {
            elementwise_launcher<Operator>();  // a missing library must fail before the queue
            return Operator::live_tiles(static_cast<int>(call.scalars[0].whole));
          },
          [](const engine::NpuCall& call) {
            elementwise_launcher<Operator>()({call.type, static_cast<int>(call.scalars[0].whole),
                                              call.operands[0], call.operands[1], call.out,
                                              call.tiling, call.stream});
          }};
}

}  // namespace detail
}  // namespace omf::npu
