#include "omf/cpu/map.h"

#include "kernel/logndtr.h"

void logndtr_cpu(const omf::cpu::Span& span) { omf::cpu::map(span, omf::logndtr::Value{}); }
