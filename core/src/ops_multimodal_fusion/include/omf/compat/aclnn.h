// For plugins with a hand-written binding/aclnn.cpp: the two phases, for a function of one tensor.
#pragma once

#include "omf/aclnn/executor.h"
#include "omf/compat/npu_runtime.h"

namespace omf::aclnn {

template <class Operator>
OmfCopy* copy_launcher() {
  return engine::copy_of<Operator>();
}

// Phase one. `order` must lie from 0 to `max_order`.
template <class Operator>
aclnnStatus prepare(const aclTensor* x, const aclTensor* out, uint64_t* workspace_bytes,
                    aclOpExecutor** executor, int64_t order = 0, int64_t max_order = 0) {
  const auto kernel = []() -> const engine::NpuKernel& {
    static const engine::NpuKernel found = npu::detail::kernel_of<Operator>(1, 0);
    return found;
  };
  const engine::AclnnKernel api{Operator::kName, npu::detail::signature_of<Operator>(1, max_order),
                                kernel, engine::copy_of<Operator>, /*reads_one_element=*/false};
  return engine::prepare_aclnn(api, {x}, {{order, 0}}, out, workspace_bytes, executor);
}

// Phase two, which frees the executor whether or not it succeeds.
template <class Operator>
aclnnStatus execute(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                    aclrtStream stream) {
  return engine::execute_aclnn(Operator::kName, workspace, workspace_bytes, executor, stream);
}

}  // namespace omf::aclnn
