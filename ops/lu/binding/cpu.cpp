#include "omf/matrix/cpu_call.h"

#include "binding/kernels.h"

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, library) { omf::lu::bind({library}); }
