// What the runtime makes of a `<<<>>>`.
#include <acl/acl_base.h>

#include <atomic>
#include <cstdio>
#include <utility>

#include "core_limits.h"
#include "devices.h"
#include "errors.h"
#include "streams.h"

namespace omf_sim {
namespace {

int64_t launches_before_refusal = -1;  // under lock_devices()
std::atomic<uint64_t> launched_blocks{0};

void check_launch(void* stream, int64_t blocks) {
  if (blocks < 1 || blocks > 65535) {
    throw Error(ACL_ERROR_RT_PARAM_INVALID,
                "the number of blocks must be from 1 to 65535; got " + std::to_string(blocks));
  }
  if (const int device = current_device(); device != stream_device(stream)) {
    throw Error(ACL_ERROR_RT_STREAM_CONTEXT,
                "the stream is not on this thread's device, " + std::to_string(device));
  }
  if (launches_before_refusal >= 0 && launches_before_refusal-- == 0) {
    throw Error(ACL_ERROR_RT_INTERNAL_ERROR, "refused, as omf_sim.refuse_launch asked");
  }
}

}  // namespace

void enqueue_launch(void* stream, int64_t blocks, std::function<void(int)> work) try {
  const auto lock = lock_devices();
  check_launch(stream, blocks);
  // A chip would run it, on the cores that the limit keeps for other work.
  if (const auto limit = core_limit(stream, kVectorCores); limit && blocks > *limit) {
    work = [blocks, limit](int) {
      throw std::runtime_error("a launch of " + std::to_string(blocks) +
                               " blocks exceeds the limit of " + std::to_string(*limit) +
                               " vector cores on its stream or device");
    };
  }
  enqueue(stream, std::move(work));
  launched_blocks += blocks;
} catch (const Error& error) {
  fail("<<<>>>", error.code, error.what());
  std::fprintf(stderr, "omf-sim: a launch failed with error %d: %s\n", error.code, error.what());
}

// For the omf_sim Python package.
extern "C" {
uint64_t omf_sim_launched_blocks() { return launched_blocks; }

void omf_sim_refuse_launch(int after) {
  const auto lock = lock_devices();
  launches_before_refusal = after;
}
}

}  // namespace omf_sim
