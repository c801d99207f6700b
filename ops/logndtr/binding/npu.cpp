#include "omf/npu/binding.h"

#include "tiling/tiling.h"

TORCH_LIBRARY_IMPL(_omf, PrivateUse1, m) { m.impl("logndtr", omf::npu::unary<omf::logndtr::Npu>); }
