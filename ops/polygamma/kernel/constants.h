// Limits that the formulas and their callers share.
#pragma once

namespace omf::polygamma {

constexpr int kMaxLowOrder = 6;

constexpr int kMaxPublicOrder = 200;
constexpr int kMaxOrder = kMaxPublicOrder + 3;  // for third derivatives

// A whole number, at which every order above kMaxLowOrder has underflowed to zero.
template <class T>
constexpr T kHuge = sizeof(T) == 4 ? T(0x1p60) : T(0x1p200);

}  // namespace omf::polygamma
