// libtiling_api: platform_ascendc.
#include <tiling/platform/platform_ascendc.h>

#include <string_view>

#include "platform.h"

namespace platform_ascendc {

uint32_t PlatformAscendC::GetCoreNum() const { return GetCoreNumAiv(); }
uint32_t PlatformAscendC::GetCoreNumAic() const { return info_->cube_cores(); }
uint32_t PlatformAscendC::GetCoreNumAiv() const { return info_->vector_cores(); }
uint32_t PlatformAscendC::GetCoreNumVector() const { return 0; }  // only a 310P has such cores

// A kernel that uses both kinds of core gets a cube core and its vector cores for each block.
uint32_t PlatformAscendC::CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores,
                                            uint32_t vector_cores) const {
  const uint32_t per_block = cube_cores ? vector_cores / cube_cores : 0;
  if (per_block == 0) return slices;
  const uint32_t blocks = (slices + per_block - 1) / per_block;
  return per_block == 2 && blocks > cube_cores ? 0 : blocks;
}

uint32_t PlatformAscendC::CalcTschBlockDim(uint32_t slices, uint32_t cube_cores,
                                           uint32_t vector_cores) const {
  return CalcTschNumBlocks(slices, cube_cores, vector_cores);
}

// On dav-2201 this leaves out 256 bytes, and not the 8 KiB that some vector calls overwrite.
void PlatformAscendC::GetCoreMemSize(const CoreMemType& type, uint64_t& bytes) const {
  bytes = info_->memory_bytes[static_cast<int>(type)];
  if (info_->arch == 2201 && (type == CoreMemType::UB || type == CoreMemType::L1)) bytes -= 256;
  if (type == CoreMemType::UB) bytes -= reserved_bytes_;
}

void PlatformAscendC::ReserveLocalMemory(ReservedSize size) {
  reserved_bytes_ = 8192 << static_cast<int>(size);
}

uint32_t PlatformAscendC::GetLibApiWorkSpaceSize() const { return 16 << 20; }
uint32_t PlatformAscendC::GetVecRegLen() const { return info_->arch == 3510 ? 256 : 0; }

SocVersion PlatformAscendC::GetSocVersion() const {
  return info_->arch == 3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
}

NpuArch PlatformAscendC::GetCurNpuArch() const { return static_cast<NpuArch>(info_->arch); }

PlatformAscendC* PlatformAscendCManager::GetInstance() {
  static PlatformAscendC platform(&fe::PlatFormInfos::simulated());
  return &platform;
}

PlatformAscendC* PlatformAscendCManager::GetInstance(const char* soc_name) {
  const char* family = fe::PlatFormInfos::simulated().family;
  return !soc_name || std::string_view(soc_name).rfind(family, 0) == 0 ? GetInstance() : nullptr;
}

}  // namespace platform_ascendc
