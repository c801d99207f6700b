#include "omf/cpu/map.h"

#include "kernel/derivatives.h"

void logndtr_cpu(const omf::cpu::Span& span) {
  using namespace omf::logndtr;
  if (span.order == 0) return omf::cpu::map(span, Value{});
  if (span.order == 1) return omf::cpu::map(span, Derivative<1>{});
  if (span.order == 2) return omf::cpu::map(span, Derivative<2>{});
  omf::cpu::map(span, Derivative<3>{});
}
