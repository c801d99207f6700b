// For plugins with a hand-written kernel/cpu.cpp: runs a formula over a span.
#pragma once

#include "omf/compat/cpu_span.h"
#include "omf/elementwise/cpu_loop.h"

namespace omf::cpu {
namespace detail {

template <class V, class Formula>
void map_span(const Span& span, const Formula& formula) {
  constexpr int kInputs = std::is_invocable_v<Formula, V, V> ? 2 : 1;
  const void* second = kInputs == 1 ? nullptr : span.y ? span.y : span.x;
  engine::run_block<kInputs, V>({span.type, span.count, {span.x, second}, span.out, nullptr},
                                formula);
}

}  // namespace detail

// For spans of float16, bfloat16 or float32. K registers are interleaved.
template <int K = 4, class Formula>
void map_float(const Span& span, const Formula& formula) {
  detail::map_span<Lanes<float, K>>(span, formula);
}

template <int K = 4, class Formula>
void map_double(const Span& span, const Formula& formula) {
  detail::map_span<Lanes<double, K>>(span, formula);
}

// For spans of any float type.
template <int K = 4, class Formula>
void map(const Span& span, const Formula& formula) {
  if (span.type == Element::kFloat64) return map_double<K>(span, formula);
  map_float<K>(span, formula);
}

}  // namespace omf::cpu
