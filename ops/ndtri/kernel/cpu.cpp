#include "omf/cpu/map.h"

#include "kernel/ndtri.h"

void ndtri_cpu(const omf::cpu::Span& span) { omf::cpu::map(span, omf::ndtri::Value{}); }
