// What core's tiling needs to know about logndtr.
#pragma once

namespace omf::logndtr {

struct Npu {
  static constexpr const char* kName = "logndtr";
  static constexpr int kMaxOrder = 3;
  // The most tiles that the formula holds at once, in any branch. Fewer make each one larger.
  static constexpr int live_tiles(int order) { return order == 0 ? 10 : 13; }
};

}  // namespace omf::logndtr
