// Lets test_tiling.py call the host tiling function.
#include "tiling/tiling.h"

extern "C" void make_plan(const int64_t* given, int64_t* found) {
  using namespace omf::op_svd;
  const auto small = [&](int i) { return static_cast<int32_t>(given[i]); };
  const auto type = given[3] == 4 ? omf::Element::kFloat32 : omf::Element::kFloat16;
  const int32_t m = std::max(small(1), small(2)), n = std::min(small(1), small(2));
  const int32_t long_columns[] = {0, n, m}, columns = long_columns[given[4]];
  Task task{};
  task.on_npu = true;
  task.inputs[in::kA] = {m, n, n, 1, type};
  task.outputs[out::kS] = {n, 1, 1, n, type};
  if (columns > 0) {
    task.outputs[out::kU] = {m, columns, 1, m, type};
    task.outputs[out::kVh] = {n, n, n, 1, type};
  }
  task.needs = needs_of(Tag<Solver>(), task);
  const auto plan = plan_for(Tag<Solver>(), task, given[0], {small(5), given[6]});
  found[0] = plan.share.cores;
  found[1] = plan.share.per_core;
  found[2] = plan.share.lanes;
  found[3] = buffer_bytes(plan);
}
