// Host side, free of torch: the chip that is present, the kernel library built for it, and whether
// a launch went through.
#pragma once

#include <acl/acl.h>
#include <dlfcn.h>
#include <fnmatch.h>

#include <stdexcept>
#include <string>

#include "omf/npu/tiling.h"

namespace omf::npu {

struct Chip {
  const char* soc_prefix;  // a pattern, as for file names
  const char* arch;
  // As documented, less the 8 KiB that the vector API keeps. No runtime call gives this:
  // ACL_DEV_ATTR_UBUF_PER_VECTOR_CORE is the buffer of SIMT threads.
  int64_t buffer_bytes;
};

namespace detail {

inline const Chip& find_chip() {
  // _omf_cli/chips.py reads these rows too. The plain "Ascend910B" is a first-generation chip.
  static constexpr Chip kChips[] = {
      {"Ascend950", "dav-3510", 253952},
      {"Ascend910B[0-9]", "dav-2201", 188416},
      {"Ascend910_93", "dav-2201", 188416},
  };
  const char* name = aclrtGetSocName();
  const std::string soc = name ? name : "an unknown chip";
  for (const Chip& chip : kChips) {
    if (fnmatch((chip.soc_prefix + std::string("*")).c_str(), soc.c_str(), 0) == 0) return chip;
  }
  throw std::runtime_error("there are kernels for Ascend 950, 910B and 910_93, not for " + soc);
}

template <class Getter, class... Subject>
int read_core_limit(Getter getter, Subject... subject) {
  uint32_t cores = 0;
  if (const aclError status = getter(subject..., ACL_RT_DEV_RES_VECTOR_CORE, &cores)) {
    throw std::runtime_error("cannot read the core count: ACL error " + std::to_string(status));
  }
  if (cores == 0) throw std::runtime_error("the core limit must be at least 1 vector core, got 0");
  return static_cast<int>(cores);
}

}  // namespace detail

inline const Chip& current_chip() {
  static const Chip& chip = detail::find_chip();
  return chip;
}

// The chip, with as many cores as work on `stream` may take: its own limit, or else its device's,
// or else all. A limit can change at any time, and reading one does not reach the driver.
inline Device device_for_stream(aclrtStream stream) {
  return {detail::read_core_limit(aclrtGetStreamResLimit, stream), current_chip().buffer_bytes};
}

// The same where the stream is not known yet, by aclrtUseStreamResInCurrentThread.
inline Device device_for_thread() {
  return {detail::read_core_limit(aclrtGetResInCurrentThread), current_chip().buffer_bytes};
}

// The same by the device's limit alone. queue.h has the overload for torch's bindings.
inline Device query_device(int32_t index) {
  return {detail::read_core_limit(aclrtGetDeviceResLimit, index), current_chip().buffer_bytes};
}

// Calls `launch()` and gives the runtime's verdict: a `<<<>>>` that fails only logs and returns.
template <class Function>
[[nodiscard]] aclError status_of_launch(const Function& launch) {
  aclrtGetLastError(ACL_RT_THREAD_LEVEL);  // an earlier call's error stays until it is read
  launch();
  return aclrtGetLastError(ACL_RT_THREAD_LEVEL);
}

// `symbol` in <this library's folder>/<arch>/libomf_<name>_kernels.so. Keep the result.
template <class Function>
Function* find_launcher(const std::string& name, const char* symbol) {
  static const char kInThisLibrary = 0;
  Dl_info self{};
  dladdr(&kInThisLibrary, &self);
  const std::string file = self.dli_fname;
  const std::string arch = current_chip().arch;
  const std::string path =
      file.substr(0, file.rfind('/') + 1) + arch + "/libomf_" + name + "_kernels.so";
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* found = library ? dlsym(library, symbol) : nullptr;
  if (!found) {
    throw std::runtime_error(name + " needs kernels built with NPU_ARCH=" + arch + ": " +
                             dlerror());
  }
  return reinterpret_cast<Function*>(found);
}

}  // namespace omf::npu
