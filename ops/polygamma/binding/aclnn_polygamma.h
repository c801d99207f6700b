// out = the n-th derivative of digamma at x, for n from 0 to 200, elementwise, in the two phases of
// an aclnn call.
//
// x and out share a shape of up to 8 dimensions and a type: ACL_FLOAT, ACL_FLOAT16 or ACL_BF16.
// They may be strided or empty. They may be one tensor, but must not overlap otherwise.
// Returns 0, or 161001 (null argument), 161002 (invalid argument) or 361001 (runtime failure),
// with the reason on stderr. The second phase runs once and frees the executor.
#pragma once

#include <acl/acl.h>
#include <aclnn/acl_meta.h>

#pragma GCC visibility push(default)
extern "C" {

aclnnStatus aclnnPolygammaGetWorkspaceSize(const aclTensor* x, int64_t n, aclTensor* out,
                                           uint64_t* workspaceSize, aclOpExecutor** executor);

aclnnStatus aclnnPolygamma(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor,
                           aclrtStream stream);
}
#pragma GCC visibility pop
