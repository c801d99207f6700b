// The wheel ships this file, and Python reads each plain `constexpr int` in it.
#pragma once

namespace omf::eigh {

constexpr int kMaxOrder = 32;
constexpr int kMaxJacobiOrder = 3;  // above it, tridiagonal QR is faster

}  // namespace omf::eigh
