// libplatform: the figures of the vendor's configuration files.
#include "platform.h"

#include "core_limits.h"
#include "devices.h"
#include "memory.h"

namespace {

uint32_t cores(omf_sim::CoreKind kind) {
  return omf_sim::has_current_device() ? cores_for_thread(kind) : cores_on_chip(kind);
}

}  // namespace

uint32_t fe::PlatFormInfos::cube_cores() const { return cores(omf_sim::kCubeCores); }
uint32_t fe::PlatFormInfos::vector_cores() const { return cores(omf_sim::kVectorCores); }

fe::PlatFormInfos& fe::PlatFormInfos::simulated() {
  static PlatFormInfos info = [] {
    const omf_sim::Chip& chip = omf_sim::chip();
    const bool is_950 = chip.arch == 3510;
    constexpr uint64_t KiB = 1024;
    return PlatFormInfos{static_cast<uint32_t>(chip.arch),
                         is_950 ? "Ascend950" : "Ascend910B",
                         {64 * KiB, 64 * KiB, (is_950 ? 256 : 128) * KiB, 512 * KiB,
                          omf_sim::l2_bytes(), chip.buffer_bytes, omf_sim::kDeviceMemoryBytes,
                          (is_950 ? 4 : 2) * KiB, (is_950 ? 4 : 1) * KiB}};
  }();
  return info;
}
