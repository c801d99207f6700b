#include "devices.h"

#include <acl/acl_base.h>

#include <cstdlib>
#include <sstream>

#include "errors.h"

namespace omf_sim {
namespace {

thread_local int current = -1;

Chip chip_from_environment() {
  const char* variable = std::getenv("OMF_SIM_ARCH");
  const std::string arch = variable ? variable : "dav-3510";
  if (arch == "dav-3510") return {3510, "Ascend950PR_9589", 64, 253952};
  if (arch == "dav-2201") return {2201, "Ascend910B1", 48, 196608};
  throw Error(ACL_ERROR_INVALID_PARAM,
              "OMF_SIM_ARCH must be dav-3510 or dav-2201, got '" + arch + "'");
}

// The list ends at the first entry that is not a device above the one before.
int count_visible() {
  const char* variable = std::getenv("ASCEND_RT_VISIBLE_DEVICES");
  if (!variable) return kPhysicalDevices;
  std::istringstream list(variable);
  int count = 0, previous = -1;
  for (std::string entry; std::getline(list, entry, ','); ++count) {
    const int id = entry.size() == 1 ? entry[0] - '0' : -1;
    if (id <= previous || id >= kPhysicalDevices) break;
    previous = id;
  }
  return count;
}

}  // namespace

const Chip& chip() {
  static const Chip chosen = chip_from_environment();
  return chosen;
}

int device_count() {
  static const int count = count_visible();
  return count;
}

int checked_device(int device) {
  if (device >= 0 && device < device_count()) return device;
  throw Error(ACL_ERROR_RT_INVALID_DEVICEID, "there is no device " + std::to_string(device) + "; " +
                                                 std::to_string(device_count()) + " are visible");
}

bool has_current_device() { return current >= 0; }

int current_device() {
  if (current >= 0) return current;
  throw Error(ACL_ERROR_RT_CONTEXT_NULL, "this thread has no device; call aclrtSetDevice first");
}

void set_current_device(int device) { current = checked_device(device); }

void leave_device(int device) {
  if (current == device) current = -1;
}

}  // namespace omf_sim
