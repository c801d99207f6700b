#include "omf/elementwise/cpu_loop.h"

// A plugin that has not asked for omf/functions.h may use its names.
namespace plugin {
template <class V>
V log1p(const V& x) {
  return x;
}
[[maybe_unused]] const auto own = log1p(omf::Lanes<float, 1>(0));
}  // namespace plugin

#include "functions_probe.h"

extern "C" void run(int index, int bytes, const void* x, void* out, int count) {
  const auto type = bytes == 4 ? omf::Element::kFloat32 : omf::Element::kFloat64;
  const omf::engine::Block block{type, count, {x}, out, nullptr};
  with_formula(index, [&](auto formula) {
    if (bytes == 4) return omf::engine::run_block<1, omf::Lanes<float, 2>>(block, formula);
    omf::engine::run_block<1, omf::Lanes<double, 2>>(block, formula);
  });
}
