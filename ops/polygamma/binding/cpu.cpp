#include "kernel/constants.h"
#include "omf/cpu/binding.h"

omf::cpu::Kernel polygamma_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) {
  constexpr auto kRun = &omf::cpu::unary<polygamma_cpu, omf::polygamma::kMaxOrder>;
  m.impl("polygamma", TORCH_BOX(kRun));
}
