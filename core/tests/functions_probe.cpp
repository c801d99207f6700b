#include "omf/cpu/map.h"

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
  omf::cpu::Span span{};
  span.type = bytes == 4 ? omf::Element::kFloat32 : omf::Element::kFloat64;
  span.x = x;
  span.out = out;
  span.count = count;
  with_formula(index, [&](auto formula) { omf::cpu::map<2>(span, formula); });
}
