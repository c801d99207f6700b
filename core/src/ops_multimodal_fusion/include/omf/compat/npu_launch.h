// For plugins with a hand-written kernel/npu.asc: what their omf_launch takes.
#pragma once

#include "omf/npu/launch.h"

namespace omf::npu {

struct Launch {
  Element type;
  int order;  // which member of a family of functions
  void* x;
  void* y;  // null for a function of one tensor
  void* out;
  Tiling tiling;
  void* stream;
};

}  // namespace omf::npu

extern "C" {
using OmfLaunch = void(const omf::npu::Launch& launch);
}
