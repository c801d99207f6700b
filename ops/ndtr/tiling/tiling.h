// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/erfcx.h"

namespace omf::op_ndtr {
template <class Formula>
constexpr int kLiveTiles = 10;
template <>
constexpr int kLiveTiles<Erfcx> = 13;
template <int kOrder>
constexpr int kLiveTiles<ErfcxDerivative<kOrder>> = 15;
}  // namespace omf::op_ndtr
