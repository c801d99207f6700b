#include "omf/cpu/binding.h"

omf::cpu::Kernel logndtr_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) {
  constexpr auto kRun = &omf::cpu::unary<logndtr_cpu, /*kMaxOrder=*/3>;
  m.impl("logndtr", TORCH_BOX(kRun));
}
