// The one elementwise kernel, and its launch with a formula.
#pragma once

#include "omf/elementwise/npu_stream.h"

#include "omf/elementwise/npu_integers.h"
#include "omf/elementwise/start.h"

namespace omf::engine {

template <class Formula>
struct NpuArguments {
  npu::Tiling tiling;
  Element type;
  Sources sources;
  Formula formula;
};

template <class Formula, int kInputs>
__global__ __vector__ void elementwise_kernel(GM_ADDR a, GM_ADDR b, GM_ADDR c, GM_ADDR d, GM_ADDR e,
                                              GM_ADDR out, NpuArguments<Formula> arguments) {
  AscendC::TPipe pipe;
  const npu::UnsaturatedCasts casts;
  NpuStream<kInputs> stream(pipe, arguments.tiling, arguments.type, arguments.sources);
  GM_ADDR operands[kMaxOperands] = {a, b, c, d, e};
  for (int i = 0; i <= kInputs; ++i) stream.set_operand(i, operands[i]);
  stream.set_output(out);
  stream.run(arguments.formula);
}

// Host side. The formula is plain data, and is copied to the device.
template <int kInputs, class Formula>
void launch_formula(const NpuCall& call, const Formula& formula) {
  const NpuArguments<Formula> arguments{call.tiling, call.type, call.sources, formula};
  const auto cores = static_cast<uint32_t>(call.tiling.cores);
  auto* out = static_cast<uint8_t*>(call.out);
  uint8_t* in[kMaxOperands];
  for (int i = 0; i < kMaxOperands; ++i) {
    in[i] = call.operands[i] ? static_cast<uint8_t*>(call.operands[i]) : out;
  }
  elementwise_kernel<Formula, kInputs>
      <<<cores, 0, call.stream>>>(in[0], in[1], in[2], in[3], in[4], out, arguments);
}

// The `run` of start.h. It notes the formula's live tiles, and launches it if asked to.
template <class Kernel, class T>
struct NpuRun {
  using Scalar = T;
  static constexpr bool kOnTile = true;
  const NpuCall& call;
  bool launches;
  int live_tiles;

  template <class Formula, class... Scalars>
  void operator()(const Formula& formula, Scalars... scalars) {
    constexpr int kDeclared = Kernel::template kTiles<Formula>;
    static_assert(kDeclared <= npu::kMaxLiveTiles, "a formula may hold at most 32 tiles at once");
    live_tiles = kDeclared < 3 ? 3 : kDeclared;  // the result, the factor and their product
    if (!launches) return;
    const auto bound = with_scalars(formula, scalars...);
    if constexpr (T(0.5) == 0) {
      launch_formula<Kernel::kInputs>(
          call, OnIntegers<decltype(with_scalars(formula, scalars...))>{bound});
    } else {
      launch_formula<Kernel::kInputs>(call, bound);
    }
  }
};

template <class Kernel, class T>
int start_in_type(const NpuCall& call, bool launches) {
  NpuRun<Kernel, T> run{call, launches, 0};
  Kernel::start(run, call.scalars);
  return run.live_tiles;
}

template <class Kernel>
int start_on_npu(const NpuCall& call, bool launches) {
  if constexpr (Kernel::kIntegers) {
    if (call.type == Element::kInt32) return start_in_type<Kernel, int32_t>(call, launches);
  }
  return start_in_type<Kernel, float>(call, launches);
}

}  // namespace omf::engine
