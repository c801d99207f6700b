// libacl_op_compiler: torch_npu sets options at start-up. They are kept, and steer nothing,
// because aclopCompileAndExecute is not implemented.
#include <acl/acl_op_compiler.h>

#include <cstring>
#include <map>

#include "errors.h"
#include "streams.h"

using namespace omf_sim;

namespace {

auto& options = *new std::map<aclCompileOpt, std::string>{{ACL_OP_JIT_COMPILE, "disable"}};

}  // namespace

aclError aclSetCompileopt(aclCompileOpt name, const char* value) {
  const auto lock = lock_devices();
  return guarded(__func__, [&] { options[name] = &deref(value); });
}

size_t aclGetCompileoptSize(aclCompileOpt name) {
  const auto lock = lock_devices();
  return options[name].size() + 1;
}

aclError aclGetCompileopt(aclCompileOpt name, char* value, size_t capacity) {
  const auto lock = lock_devices();
  return guarded(__func__, [&] {
    require(options[name].size() < capacity, "the buffer is too small");
    std::strcpy(&deref(value), options[name].c_str());
  });
}
