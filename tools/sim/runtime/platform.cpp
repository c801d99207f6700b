// libplatform: the figures of the vendor's configuration files.
#include "platform.h"

#include "devices.h"
#include "memory.h"

fe::PlatFormInfos& fe::PlatFormInfos::simulated() {
  static PlatFormInfos info = [] {
    const omf_sim::Chip& chip = omf_sim::chip();
    const bool is_950 = chip.arch == 3510;
    constexpr uint64_t KiB = 1024;
    return PlatFormInfos{static_cast<uint32_t>(chip.arch),
                         static_cast<uint32_t>(chip.vector_cores),
                         is_950 ? "Ascend950" : "Ascend910B",
                         {64 * KiB, 64 * KiB, (is_950 ? 256 : 128) * KiB, 512 * KiB,
                          omf_sim::l2_bytes(), chip.buffer_bytes, omf_sim::kDeviceMemoryBytes,
                          (is_950 ? 4 : 2) * KiB, (is_950 ? 4 : 1) * KiB}};
  }();
  return info;
}
