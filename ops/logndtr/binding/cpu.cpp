#include "omf/cpu/binding.h"

omf::cpu::Kernel logndtr_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) {
  m.impl("logndtr", TORCH_BOX(&omf::cpu::unary<logndtr_cpu>));
}
