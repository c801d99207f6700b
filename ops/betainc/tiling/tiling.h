// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/betainc.h"

namespace omf::op_betainc {
template <class Formula>
constexpr int kLiveTiles = 32;
template <>
constexpr int kLiveTiles<Kernel<Value>> = 30;
template <>
constexpr int kLiveTiles<Kernel<Density>> = 24;
}  // namespace omf::op_betainc
