// Shares a batch of matrices out among torch's threads.
#pragma once

#include <torch/csrc/stable/ops.h>

#include <algorithm>
#include <atomic>

#include "omf/matrix/cpu_batch.h"

namespace omf::matrix {

// Calls solve(begin, end) on whole groups, and on at least `grain` of them in each thread.
// `name` and `advice` are for the error.
template <class F>
void share_out(const char* name, int64_t count, int64_t group, int64_t grain, const F& solve,
               const char* advice) {
  // An exception would reach the caller without its message.
  std::atomic<int64_t> refused = 0;
  std::atomic<const char*> failure = nullptr;
  const auto share = [&](int64_t from, int64_t to) {
    try {
      solve(from * group, std::min(count, to * group));
    } catch (const NoWorkspace& workspace) {
      refused = workspace.bytes;
    } catch (const Failure& thrown) {
      failure = thrown.cause;
    }
  };
  const int64_t groups = (count + group - 1) / group;
  grain = std::max<int64_t>(grain, 1);
  groups <= grain ? share(0, groups) : torch::stable::parallel_for(0, groups, grain, share);
  STD_TORCH_CHECK(refused == 0, name, ": out of memory: asked for a workspace of ", refused.load(),
                  " bytes", advice);
  STD_TORCH_CHECK(!failure, name, ": ", failure.load());
}

}  // namespace omf::matrix
