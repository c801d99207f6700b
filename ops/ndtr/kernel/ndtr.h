// Phi(x), from the smaller tail Phi(-|x|), which is a quotient and so cannot cancel.
#pragma once

#include "omf/math/normal.h"

namespace omf::op_ndtr {

struct Ndtr {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V tail = gaussian(x) / scaled_hazard(abs(x));
    return select(x < 0.0f, tail, 1.0f - tail);
  }
};

struct Density {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return gaussian(x) * kNormalPeak<V>;
  }
};

}  // namespace omf::op_ndtr
