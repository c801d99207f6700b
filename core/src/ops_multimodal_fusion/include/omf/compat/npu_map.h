// For plugins with a hand-written kernel/npu.asc: runs a formula over a tensor.
#pragma once

#include "omf/elementwise/npu_launch.h"

namespace omf::npu {

template <int kInputs>
class TileStream : public engine::NpuStream<kInputs> {
 public:
  OMF_INLINE TileStream(AscendC::TPipe& pipe, const Tiling& tiling, Element type, GM_ADDR x,
                        GM_ADDR y, GM_ADDR out)
      : engine::NpuStream<kInputs>(pipe, tiling, type, {kInputs, {}, {}}) {
    this->set_operand(0, x);
    this->set_operand(1, y);
    this->set_output(out);
  }
  OMF_INLINE ~TileStream() {}
};

template <class Formula>
struct MapArguments {
  Tiling tiling;
  Element type;
  Formula formula;
};

// For those that launch it themselves.
template <class Formula, int kInputs>
__global__ __vector__ void map_kernel(GM_ADDR x, GM_ADDR y, GM_ADDR out,
                                      MapArguments<Formula> arguments) {
  AscendC::TPipe pipe;
  const UnsaturatedCasts casts;
  TileStream<kInputs> stream(pipe, arguments.tiling, arguments.type, x, y, out);
  stream.run(arguments.formula);
}

// Host side. The formula is plain data, and is copied to the device.
template <int kInputs = 1, class Formula>
void map(const Launch& launch, const Formula& formula) {
  engine::launch_formula<kInputs>({launch.type,
                                   launch.tiling.count,
                                   {kInputs, {}, {}},
                                   {launch.x, launch.y},
                                   launch.out,
                                   {},
                                   launch.tiling,
                                   launch.stream},
                                  formula);
}

}  // namespace omf::npu
