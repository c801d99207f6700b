// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/betainc.h"

namespace omf::op_betainc {
template <class Formula>
constexpr int kLiveTiles = 30;
template <>
constexpr int kLiveTiles<Kernel<DirichletGrad>> = 31;
template <>
constexpr int kLiveTiles<Kernel<Density>> = 25;
}  // namespace omf::op_betainc
