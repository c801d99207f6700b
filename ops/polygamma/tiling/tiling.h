// What core's tiling needs to know about polygamma.
#pragma once

#include "kernel/constants.h"

namespace omf::polygamma {

struct Npu {
  static constexpr const char* kName = "polygamma";
  static constexpr int kMaxOrder = polygamma::kMaxOrder;
  // The most tiles that the formula holds at once, in any branch. Fewer make each one larger.
  static constexpr int live_tiles(int order) { return order < 6 && order % 2 == 1 ? 10 : 13; }
};

}  // namespace omf::polygamma
