#include "omf/cpu/map.h"

#include "kernel/ndtri.h"

void ndtri_cpu(const omf::cpu::Span& span) {
  if (span.order == 0) return omf::cpu::map(span, omf::ndtri::Value{});
  omf::cpu::map(span, omf::ndtri::Derivative{});
}
