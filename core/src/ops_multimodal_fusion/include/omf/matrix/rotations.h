// What the solvers that work by plane rotations share.
#pragma once

#include "omf/formula.h"

namespace omf::matrix {

// A guard against endless loops, far above what convergence takes.
constexpr int kMaxSweeps = 60;

// The NPU's Div and Sqrt may be 1 ULP off, always the same way, which many rotations would add up.
// One Newton step brings c^2 + s^2 back to 1, and leaves (1, 0) as it is.
template <class V>
OMF_INLINE void renormalize(V& c, V& s) {
  if constexpr (V::kOnTile) {
    const V change = fma(s, s, c * c - 1.0f) * -0.5f;
    c = c * change + c;
    s = s * change + s;
  }
}

}  // namespace omf::matrix
