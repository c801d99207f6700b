#include "omf/npu/aclnn.h"

#include "binding/aclnn_logndtr.h"
#include "tiling/tiling.h"

using namespace omf::logndtr;

aclnnStatus aclnnLogndtrGetWorkspaceSize(const aclTensor* x, aclTensor* out,
                                         uint64_t* workspaceSize, aclOpExecutor** executor) {
  return omf::aclnn::prepare<Npu>(x, out, workspaceSize, executor);
}

aclnnStatus aclnnLogndtr(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                         aclrtStream stream) {
  return omf::aclnn::execute<Npu>(workspace, workspaceSize, executor, stream);
}
