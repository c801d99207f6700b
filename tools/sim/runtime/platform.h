// What libplatform knows of the chip, for libtiling_api.
#pragma once

#include <cstdint>

namespace fe {

class PlatFormInfos {
 public:
  static PlatFormInfos& simulated();

  // As many as this thread's limits allow.
  uint32_t cube_cores() const;
  uint32_t vector_cores() const;

  uint32_t arch;
  const char* family;         // how the names of such chips begin
  uint64_t memory_bytes[10];  // by platform_ascendc::CoreMemType
};

}  // namespace fe
