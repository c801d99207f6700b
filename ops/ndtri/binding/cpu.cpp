#include "omf/cpu/binding.h"

omf::cpu::Kernel ndtri_cpu;

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, m) {
  constexpr auto kRun = &omf::cpu::unary<ndtri_cpu, /*kMaxOrder=*/1>;
  m.impl("ndtri", TORCH_BOX(kRun));
}
