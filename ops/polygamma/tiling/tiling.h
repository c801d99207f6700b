// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "omf/math/polygamma.h"

namespace omf::op_polygamma {
template <class Formula>
constexpr int kLiveTiles = 13;
template <int N>
constexpr int kLiveTiles<Polygamma<LowOrder<N>>> = N % 2 == 1 ? 10 : 13;
}  // namespace omf::op_polygamma
