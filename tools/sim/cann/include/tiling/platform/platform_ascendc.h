// Stands in for CANN's description of the chip to host tiling. Link tiling_api and platform.
#pragma once

#include <cstdint>
#include <mutex>

#include "platform/soc_spec.h"

namespace fe {
class PlatFormInfos;
}

namespace platform_ascendc {

enum class CoreMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, FB, BT, RESERVED };

enum class SocVersion {
  ASCEND910,
  ASCEND910B,  // also what a 910_93 answers
  ASCEND310P,
  ASCEND310B,
  ASCEND950,
  ASCEND910_95 = ASCEND950,
  ASCEND910_93,
  RESERVED_VERSION = 99999
};

enum class ReservedSize { RESERVED_SIZE_8K, RESERVED_SIZE_16K, RESERVED_SIZE_32K };

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos* info) : info_(info) {}

  uint32_t GetCoreNum() const;
  uint32_t GetCoreNumAic() const;
  uint32_t GetCoreNumAiv() const;
  uint32_t GetCoreNumVector() const;
  uint32_t CalcTschNumBlocks(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const;
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const;

  void GetCoreMemSize(const CoreMemType& type, uint64_t& bytes) const;
  void ReserveLocalMemory(ReservedSize size);
  uint32_t GetLibApiWorkSpaceSize() const;
  uint32_t GetVecRegLen() const;

  SocVersion GetSocVersion() const;
  NpuArch GetCurNpuArch() const;

 private:
  fe::PlatFormInfos* info_;
  uint32_t reserved_bytes_ = 0;
};

class PlatformAscendCManager {
 public:
  static PlatformAscendC* GetInstance();
  // Null unless the name is of the simulated chip's family.
  static PlatformAscendC* GetInstance(const char* soc_name);

  PlatformAscendCManager() = delete;
};

}  // namespace platform_ascendc
