// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/gammainc.h"
#include "kernel/sampling.h"

namespace omf::op_gammainc {
template <class Formula>
constexpr int kLiveTiles = 26;
template <>
constexpr int kLiveTiles<GammaRound> = 14;
}  // namespace omf::op_gammainc
