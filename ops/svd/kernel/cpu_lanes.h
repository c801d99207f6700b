// The lanes of the CPU solvers.
#pragma once

#include <algorithm>

#include "omf/cpu/lanes.h"

namespace omf::svd {

// No wider than AVX2's, even beside AVX-512. The width sets the order of a long column's sums, and
// so their bits. Twice the lanes also make a few matrices take up to 1.8 times as long, while on
// Zen 4 a large batch gains about a tenth.
template <class T, int K = 1>
using SolverLanes = Lanes<T, K, std::min(simd::kBytes, 32)>;

}  // namespace omf::svd
