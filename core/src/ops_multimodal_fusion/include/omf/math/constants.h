// Constants that several lane functions share.
#pragma once

namespace omf::detail {

// log 2 = hi + lo, where hi is short enough that an exponent times hi is exact.
template <class T>
constexpr T kLog2Hi = sizeof(T) == 4 ? 0x1.62ep-1 : 0x1.62e42fep-1;
template <class T>
constexpr T kLog2Lo = sizeof(T) == 4 ? 0x1.0bfbe8p-15 : 0x1.f473de6af278fp-30;
template <class T>
constexpr T kInverseLog2 = T(1.4426950408889634);

template <class T>
constexpr T kRootTwoPi = T(2.5066282746310007);
template <class T>
constexpr T kPi = T(3.141592653589793);

}  // namespace omf::detail
