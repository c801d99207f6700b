// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

namespace omf::op_ndtri {
template <class Formula>
constexpr int kLiveTiles = 11;
}  // namespace omf::op_ndtri
