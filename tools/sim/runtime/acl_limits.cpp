// libascendcl: core limits.
#include <acl/acl.h>

#include "core_limits.h"
#include "errors.h"

using namespace omf_sim;

namespace {

CoreKind kind_of(aclrtDevResLimitType type) {
  require(static_cast<unsigned>(type) <= kVectorCores, "there is no such kind of core");
  return static_cast<CoreKind>(type);
}

}  // namespace

aclError aclrtGetDeviceResLimit(int32_t device, aclrtDevResLimitType type, uint32_t* cores) {
  return guarded(__func__, [&] { deref(cores) = cores_for_device(device, kind_of(type)); });
}

aclError aclrtSetDeviceResLimit(int32_t device, aclrtDevResLimitType type, uint32_t cores) {
  return guarded(__func__, [&] { limit_device(device, kind_of(type), cores); });
}

aclError aclrtResetDeviceResLimit(int32_t device) {
  return guarded(__func__, [&] {
    for (const CoreKind kind : {kCubeCores, kVectorCores}) limit_device(device, kind, {});
  });
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t* cores) {
  return guarded(__func__, [&] { deref(cores) = cores_for_stream(stream, kind_of(type)); });
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t cores) {
  return guarded(__func__, [&] { limit_stream(stream, kind_of(type), cores); });
}

aclError aclrtResetStreamResLimit(aclrtStream stream) {
  return guarded(__func__, [&] {
    for (const CoreKind kind : {kCubeCores, kVectorCores}) limit_stream(stream, kind, {});
  });
}

aclError aclrtUseStreamResInCurrentThread(aclrtStream stream) {
  return guarded(__func__, [&] { use_limits_of(stream); });
}

aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream) {
  return guarded(__func__, [&] { stop_using_limits_of(stream); });
}

aclError aclrtGetResInCurrentThread(aclrtDevResLimitType type, uint32_t* cores) {
  return guarded(__func__, [&] { deref(cores) = cores_for_thread(kind_of(type)); });
}
