#include "omf/matrix/npu_call.h"

#include "binding/kernels.h"

TORCH_LIBRARY_IMPL(_omf, PrivateUse1, library) { omf::cholesky::bind({library, "cholesky"}); }
