// The most tiles that each formula holds at once, in any branch. Fewer make each one larger.
#pragma once

#include "kernel/interval.h"
#include "kernel/logndtr.h"

namespace omf::op_logndtr {
template <class Formula>
constexpr int kLiveTiles = 13;
template <>
constexpr int kLiveTiles<Value> = 10;
template <>
constexpr int kLiveTiles<IntervalValue> = 15;
template <int kOrder>
constexpr int kLiveTiles<EndDerivative<kOrder>> = 22;
}  // namespace omf::op_logndtr
