// What core's tiling needs to know about ndtri.
#pragma once

namespace omf::ndtri {

struct Npu {
  static constexpr const char* kName = "ndtri";
  static constexpr int kMaxOrder = 1;
  // The most tiles that the formula holds at once, in any branch. Fewer make each one larger.
  static constexpr int live_tiles(int) { return 11; }
};

}  // namespace omf::ndtri
