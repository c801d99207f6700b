// Lets test_tiling.py call the host tiling function.
#include "tiling/tiling.h"

extern "C" void make_plan(const int64_t* in, int64_t* out) {
  using namespace omf::svd;
  const auto small = [&](int i) { return static_cast<int32_t>(in[i]); };
  const auto type = in[3] == 4 ? omf::Element::kFloat32 : omf::Element::kFloat16;
  const Problem problem{in[0], small(1), small(2), false, type, static_cast<Factors>(in[4])};
  const Plan plan = make_plan(problem, {small(5), in[6]});
  out[0] = plan.cores;
  out[1] = plan.per_core;
  out[2] = plan.lanes;
  out[3] = buffer_bytes(plan);
}
