#include "omf/npu/aclnn.h"

#include "binding/aclnn_ndtri.h"
#include "tiling/tiling.h"

using namespace omf::ndtri;

aclnnStatus aclnnNdtriGetWorkspaceSize(const aclTensor* x, aclTensor* out, uint64_t* workspaceSize,
                                       aclOpExecutor** executor) {
  return omf::aclnn::prepare<Npu>(x, out, workspaceSize, executor);
}

aclnnStatus aclnnNdtri(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                       aclrtStream stream) {
  return omf::aclnn::execute<Npu>(workspace, workspaceSize, executor, stream);
}
