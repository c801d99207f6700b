// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/derivatives.h"
#include "kernel/lgamma.h"

namespace omf::op_lgamma {
template <class Formula>
constexpr int kLiveTiles = 13;
template <>
constexpr int kLiveTiles<Lgamma<OnTile>> = 10;
template <>
constexpr int kLiveTiles<Lbeta> = 19;
template <int N>
constexpr int kLiveTiles<LbetaSlope<N>> = N == 0 ? 22 : 17;
template <int N>
constexpr int kLiveTiles<LbetaMixed<N>> = 9;
}  // namespace omf::op_lgamma
