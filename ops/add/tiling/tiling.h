// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/add.h"

namespace omf::op_add {
template <class Formula>
constexpr int kLiveTiles = 4;
template <>
constexpr int kLiveTiles<Plain> = 3;
}  // namespace omf::op_add
