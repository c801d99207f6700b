// Limits that the formulas share.
#pragma once

namespace omf::op_polygamma {

constexpr int kMaxLowOrder = 6;

// A whole number, at which every order above kMaxLowOrder has underflowed to zero.
template <class T>
constexpr T kHuge = sizeof(T) == 4 ? T(0x1p60) : T(0x1p200);

}  // namespace omf::op_polygamma
