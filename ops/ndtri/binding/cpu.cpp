#include "omf/cpu/binding.h"

omf::cpu::Kernel ndtri_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) { m.impl("ndtri", TORCH_BOX(&omf::cpu::unary<ndtri_cpu>)); }
