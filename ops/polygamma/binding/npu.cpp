#include "omf/npu/binding.h"

#include "tiling/tiling.h"

TORCH_LIBRARY_IMPL(_omf, PrivateUse1, m) {
  m.impl("polygamma", omf::npu::unary<omf::polygamma::Npu>);
}
