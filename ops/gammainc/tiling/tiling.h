// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/gammainc.h"
#include "kernel/sampling.h"

namespace omf::op_gammainc {
template <class Formula>
constexpr int kLiveTiles = 20;
template <>
constexpr int kLiveTiles<Lower> = 18;
template <>
constexpr int kLiveTiles<Upper> = 18;
template <>
constexpr int kLiveTiles<UpperDa> = 16;
template <>
constexpr int kLiveTiles<Density<false>> = 14;
template <>
constexpr int kLiveTiles<DensityDa> = 16;
template <>
constexpr int kLiveTiles<DensityDx> = 18;
template <>
constexpr int kLiveTiles<SampleDa> = 16;
template <class Formula>
constexpr int kLiveTiles<Negated<Formula>> = kLiveTiles<Formula>;
template <>
constexpr int kLiveTiles<GammaRound> = 14;
}  // namespace omf::op_gammainc
