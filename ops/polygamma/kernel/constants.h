// Limits that the formulas and their callers share.
#pragma once

namespace omf::polygamma {

constexpr int kMaxLowOrder = 6;

// Three above the public limit, for third derivatives.
constexpr int kMaxOrder = 203;

// A whole number, at which every order above kMaxLowOrder has underflowed to zero.
template <class T>
constexpr T kHuge = sizeof(T) == 4 ? T(0x1p60) : T(0x1p200);

}  // namespace omf::polygamma
