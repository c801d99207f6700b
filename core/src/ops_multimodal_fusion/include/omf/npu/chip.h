// Host side, free of torch: the chip that is present, and the kernel library built for it.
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
  int64_t buffer_bytes;  // less the 8 KiB that the vector API keeps, which drivers may count in
};

inline const Chip& current_chip() {
  // _omf_ascend reads these rows too. The plain "Ascend910B" is a first-generation chip.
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

inline Device query_device(int32_t index) {
  constexpr auto kBufferBytes = static_cast<aclrtDevAttr>(204);  // its name differs by release
  const auto id = static_cast<uint32_t>(index);
  int64_t cores = 0;
  const aclError status = aclrtGetDeviceInfo(id, ACL_DEV_ATTR_VECTOR_CORE_NUM, &cores);
  if (status != ACL_SUCCESS || cores <= 0) {
    throw std::runtime_error("cannot read the core count: ACL error " + std::to_string(status));
  }
  // Not every driver reports the buffer; then the chip's documented size stands.
  int64_t bytes = current_chip().buffer_bytes;
  int64_t reported = 0;
  if (aclrtGetDeviceInfo(id, kBufferBytes, &reported) == ACL_SUCCESS && reported > 0) {
    bytes = std::min(bytes, reported);
  }
  return {static_cast<int>(cores), bytes};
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
