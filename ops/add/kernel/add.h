// x + alpha y. Half types add in float32 and round once.
#pragma once

#include "omf/formula.h"

namespace omf::op_add {

struct Short {
  static constexpr int kInterleave = 2;  // there is no latency to hide
  static constexpr bool kIsShort = true;
};

struct Plain : Short {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y) const {
    return x + y;
  }
};

struct Scaled : Short {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y, typename V::Scalar alpha) const {
    return fma(y, alpha, x);
  }
};

struct Value {
  template <class Run>
  static void choose(Run& run, typename Run::Scalar alpha) {
    alpha == 1 ? run(Plain{}) : run(Scaled{}, alpha);
  }
};

}  // namespace omf::op_add
