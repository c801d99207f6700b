#include "omf/npu/aclnn.h"

#include "binding/aclnn_polygamma.h"
#include "tiling/tiling.h"

using namespace omf::polygamma;

aclnnStatus aclnnPolygammaGetWorkspaceSize(const aclTensor* x, int64_t n, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor) {
  return omf::aclnn::prepare<Npu>(x, out, workspaceSize, executor, n, kMaxPublicOrder);
}

aclnnStatus aclnnPolygamma(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream) {
  return omf::aclnn::execute<Npu>(workspace, workspaceSize, executor, stream);
}
