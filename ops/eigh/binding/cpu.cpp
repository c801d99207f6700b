#include "omf/linalg/cpu_call.h"

#include "binding/kernels.h"

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, library) { omf::eigh::bind({library}); }
