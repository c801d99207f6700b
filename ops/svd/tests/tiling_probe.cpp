// Lets test_tiling.py call the host tiling function.
#include "tiling/tiling.h"

extern "C" void make_plan(const int64_t* in, int64_t* out) {
  using namespace omf::svd;
  const auto small = [&](int i) { return static_cast<int32_t>(in[i]); };
  const auto type = in[3] == 4 ? omf::Element::kFloat32 : omf::Element::kFloat16;
  const int32_t m = std::max(small(1), small(2)), n = std::min(small(1), small(2));
  const int32_t long_columns[] = {0, n, m}, columns = long_columns[in[4]];
  omf::matrix::Task task{solver_for(m, n), {{m, n, n, 1, type}}, {}, needs_of(m, n, columns)};
  task.outputs[kValues] = {n, 1, 1, n, type};
  if (columns > 0) {
    task.outputs[kLongFactor] = {m, columns, 1, m, type};
    task.outputs[kShortFactor] = {n, n, n, 1, type};
  }
  const auto plan = omf::svd::make_plan(task, in[0], {small(5), in[6]});
  out[0] = plan.share.cores;
  out[1] = plan.share.per_core;
  out[2] = plan.share.lanes;
  out[3] = buffer_bytes(plan);
}
