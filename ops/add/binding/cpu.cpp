#include "omf/cpu/binding.h"

omf::cpu::Kernel add_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) { m.impl("add", TORCH_BOX(&omf::cpu::binary<add_cpu>)); }
