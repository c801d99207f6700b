// Lets test_tiling.py call the host tiling functions.
#include "omf/npu/tiling.h"

extern "C" void plan_elementwise(const int64_t* in, int64_t* out) {
  const auto small = [&](int i) { return static_cast<int>(in[i]); };
  const auto plan =
      omf::npu::plan_elementwise(in[0], small(1), small(2), small(3), {small(4), in[5]});
  out[0] = plan.tile;
  out[1] = plan.cores;
}
