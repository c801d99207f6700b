// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/ndtri_exp.h"

namespace omf::op_ndtri {
template <class Formula>
constexpr int kLiveTiles = 11;
template <>
constexpr int kLiveTiles<OfLog> = 12;
template <>
constexpr int kLiveTiles<OfLogSlope> = 12;
template <>
constexpr int kLiveTiles<OfLogCurvature> = 16;
}  // namespace omf::op_ndtri
