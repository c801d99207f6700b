#include "errors.h"

#include <acl/acl_base.h>

#include <cstdio>
#include <utility>

namespace omf_sim {
namespace {

// Plain data, because torch_npu still calls in after this thread's destructors have run.
thread_local char recent[4096];
thread_local int unread_code = 0;
thread_local int last_code = 0;

}  // namespace

int fail(const char* call, int code, const std::string& message) {
  std::snprintf(recent, sizeof recent, "omf-sim: %s: %s", call, message.c_str());
  last_code = unread_code = code;
  return code;
}

int fail_with_current_exception(const char* call) {
  try {
    throw;
  } catch (const Error& error) {
    return fail(call, error.code, error.what());
  } catch (const std::exception& error) {
    return fail(call, ACL_ERROR_INTERNAL_ERROR, error.what());
  }
}

int unimplemented(const char* call) {
  // Not ACL_ERROR_RT_FEATURE_NOT_SUPPORT, which torch_npu carries on from.
  fail(call, ACL_ERROR_API_NOT_SUPPORT, "the simulator does not implement this call");
  std::fprintf(stderr, "%s\n", recent);
  return ACL_ERROR_API_NOT_SUPPORT;
}

const char* take_message() { return std::exchange(unread_code, 0) ? recent : nullptr; }

int& last_error() { return last_code; }

void rethrow_unread_fault() {
  if (unread_code != ACL_ERROR_RT_VECTOR_CORE_EXCEPTION) return;
  throw Error(ACL_ERROR_RT_INTERNAL_ERROR, std::string("the wait before it failed: ") + recent);
}

void require(bool condition, const char* rule) {
  if (!condition) throw Error(ACL_ERROR_INVALID_PARAM, rule);
}

}  // namespace omf_sim
