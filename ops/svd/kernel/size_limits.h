// Which sizes go to which solver. The wheel ships this file, and _limits.py reads each plain
// `constexpr int` in it.
#pragma once

namespace omf::svd {

// The CPU's Jacobi. Past these values of min(m, n), LAPACK is faster.
constexpr int kMaxOrder = 32;
constexpr int kMaxDoubleOrder = 24;
constexpr int kMaxJacobiEntries = 131072;  // its workspace holds a matrix for every lane
constexpr int kMaxComplexSide = 8;         // for complex_jacobi, which takes complex128
static_assert(kMaxDoubleOrder <= kMaxOrder && 2 * kMaxComplexSide <= kMaxOrder, "it sizes arrays");

// LAPACK counts a matrix's entries, and a workspace of up to 5 min(m, n)^2, in 32 bits.
constexpr int kMaxEntries = 2147483647;
constexpr int kMaxLapackOrder = 20000;

// The NPU takes any factors up to one size, and reduced ones up to another.
constexpr int kMaxNpuSide = 32;
constexpr int kMaxNpuLongSide = 2048;
constexpr int kMaxNpuShortSide = 16;

}  // namespace omf::svd
