// libascendcl: start-up, devices, contexts and what they report.
#include <acl/acl.h>

#include <atomic>
#include <cstring>
#include <utility>

#include "core_limits.h"
#include "devices.h"
#include "errors.h"
#include "memory.h"
#include "streams.h"

using namespace omf_sim;

namespace {

constexpr char kVersion[] = "9.1.0";

std::atomic<bool> initialised{false};
std::atomic<bool> active[kPhysicalDevices];  // a device's only context is its entry here
std::atomic<int64_t> options[8];
std::atomic<uint64_t> chip_queries{0};

std::atomic<int64_t>& option(aclSysParamOpt name) {
  require(static_cast<size_t>(name) < std::size(options), "there is no such option");
  return options[name];
}

int64_t attribute(aclrtDevAttr name) {
  ++chip_queries;
  switch (name) {
    case ACL_DEV_ATTR_AICORE_CORE_NUM:
    case ACL_DEV_ATTR_CUBE_CORE_NUM:
      return cores_on_chip(kCubeCores);
    case ACL_DEV_ATTR_VECTOR_CORE_NUM:
      return cores_on_chip(kVectorCores);
    case ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE:  // what SIMT threads may share, not the Unified Buffer
      return chip().arch == 3510 ? 216 << 10 : 0;
    case ACL_DEV_ATTR_TOTAL_GLOBAL_MEM_SIZE:
      return kDeviceMemoryBytes;
    case ACL_DEV_ATTR_L2_CACHE_SIZE:
      return l2_bytes();
    case ACL_DEV_ATTR_NPU_ARCH:
      return chip().arch;
    default:
      throw Error(ACL_ERROR_API_NOT_SUPPORT,
                  "the simulator does not implement attribute " + std::to_string(name));
  }
}

}  // namespace

aclError aclInit(const char*) {
  return guarded(__func__, [] {
    chip();
    if (initialised.exchange(true)) throw Error(ACL_ERROR_REPEAT_INITIALIZE, "called twice");
  });
}

aclError aclFinalize() {
  initialised = false;
  return ACL_SUCCESS;
}

const char* aclGetRecentErrMsg() { return take_message(); }

aclError aclrtPeekAtLastError(aclrtLastErrLevel level) {
  return level == ACL_RT_THREAD_LEVEL ? last_error() : ACL_ERROR_INVALID_PARAM;
}

aclError aclrtGetLastError(aclrtLastErrLevel level) {
  return level == ACL_RT_THREAD_LEVEL ? std::exchange(last_error(), 0) : ACL_ERROR_INVALID_PARAM;
}

// There is no CANN log to write to.
void aclAppLog(aclLogLevel, const char*, const char*, uint32_t, const char*, ...) {}

aclError aclsysGetCANNVersion(aclCANNPackageName, aclCANNPackageVersion* version) {
  return guarded(__func__, [&] {
    deref(version) = {"", "9", "1", "0", "", ""};
    std::strcpy(version->version, kVersion);
  });
}

aclError aclsysGetVersionStr(char*, char* version) {
  return guarded(__func__, [&] { std::strcpy(&deref(version), kVersion); });
}

const char* aclrtGetSocName() {
  ++chip_queries;
  const char* name = nullptr;
  guarded(__func__, [&] { name = chip().soc_name; });
  return name;
}

aclError aclrtGetDeviceCount(uint32_t* count) {
  return guarded(__func__, [&] { deref(count) = device_count(); });
}

aclError aclrtSetDevice(int32_t device) {
  return guarded(__func__, [&] {
    set_current_device(device);
    active[device] = true;
  });
}

aclError aclrtGetDevice(int32_t* device) {
  // No message: torch_npu probes with this call, and would show it beside a later error.
  if (!has_current_device()) return ACL_ERROR_RT_CONTEXT_NULL;
  return guarded(__func__, [&] { deref(device) = current_device(); });
}

aclError aclrtResetDevice(int32_t device) {
  return guarded(__func__, [&] {
    active[checked_device(device)] = false;
    leave_device(device);
    wait_for_device(device);
  });
}

// Each device has one context, which every caller shares.
aclError aclrtCreateContext(aclrtContext* context, int32_t device) {
  const aclError status = aclrtSetDevice(device);
  return status == ACL_SUCCESS ? aclrtGetCurrentContext(context) : status;
}

aclError aclrtDestroyContext(aclrtContext context) { return aclrtSetCurrentContext(context); }

aclError aclrtGetCurrentContext(aclrtContext* context) {
  return guarded(__func__, [&] { deref(context) = &active[current_device()]; });
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return guarded(__func__, [&] {
    for (int device = 0; device < device_count(); ++device) {
      if (context == &active[device]) return set_current_device(device);
    }
    require(false, "the context does not exist");
  });
}

aclError aclrtGetPrimaryCtxState(int32_t device, uint32_t*, int32_t* is_active) {
  return guarded(__func__, [&] { deref(is_active) = active[checked_device(device)]; });
}

aclError aclrtGetDeviceInfo(uint32_t device, aclrtDevAttr name, int64_t* value) {
  return guarded(__func__, [&] {
    checked_device(device);
    deref(value) = attribute(name);
  });
}

aclError aclGetDeviceCapability(uint32_t device, aclDeviceInfo name, int64_t* value) {
  return guarded(__func__, [&] {
    static constexpr aclrtDevAttr kAttributes[] = {
        ACL_DEV_ATTR_AICORE_CORE_NUM, ACL_DEV_ATTR_VECTOR_CORE_NUM, ACL_DEV_ATTR_L2_CACHE_SIZE};
    checked_device(device);
    require(static_cast<size_t>(name) < std::size(kAttributes), "there is no such capability");
    deref(value) = attribute(kAttributes[name]);
  });
}

aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t device, int32_t peer) {
  return guarded(__func__,
                 [&] { deref(can_access) = checked_device(device) != checked_device(peer); });
}

// Copies between devices always work.
aclError aclrtDeviceEnablePeerAccess(int32_t peer, uint32_t) {
  return guarded(__func__, [&] { checked_device(peer); });
}

aclError aclrtSetDeviceSatMode(aclrtFloatOverflowMode mode) {
  return guarded(__func__, [&] {
    require(mode == ACL_RT_OVERFLOW_MODE_INFNAN, "only the inf and NaN mode is simulated");
  });
}

// Simulated work never times out.
aclError aclrtSetOpExecuteTimeOut(uint32_t) { return ACL_SUCCESS; }

// The options ask for determinism, which the simulator always has.
aclError aclrtSetSysParamOpt(aclSysParamOpt name, int64_t value) {
  return guarded(__func__, [&] { option(name) = value; });
}

aclError aclrtGetSysParamOpt(aclSysParamOpt name, int64_t* value) {
  return guarded(__func__, [&] { deref(value) = option(name); });
}

aclError aclrtCtxSetSysParamOpt(aclSysParamOpt name, int64_t value) {
  return aclrtSetSysParamOpt(name, value);
}

aclError aclrtCtxGetSysParamOpt(aclSysParamOpt name, int64_t* value) {
  return aclrtGetSysParamOpt(name, value);
}

// For the omf_sim Python package.
extern "C" uint64_t omf_sim_chip_queries() { return chip_queries; }
