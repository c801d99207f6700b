// The wheel ships this file, and Python reads each plain `constexpr int` in it.
#pragma once

namespace omf::lu {

constexpr int kMaxOrder = 16;
constexpr int kMaxRightSides = 16;  // in one problem; Python makes several problems of more

}  // namespace omf::lu
