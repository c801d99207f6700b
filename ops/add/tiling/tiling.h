// What core's tiling needs to know about add.
#pragma once

namespace omf::add {

struct Npu {
  static constexpr const char* kName = "add";
  static constexpr int kMaxOrder = 0;
  // The most tiles that the formula holds at once, in any branch. Fewer make each one larger.
  static constexpr int live_tiles(int) { return 3; }
};

}  // namespace omf::add
