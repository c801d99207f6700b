// What the formulas of this folder have in common.
#pragma once

#include "omf/math/shared.h"

namespace omf::op_bessel {

constexpr float kNear = 2;  // where the series in x^2 end

// Every kernel calls one copy of its formula, on two registers at a time, which shortens the build.
template <class Formula>
struct Shared {
  static constexpr int kInterleave = 2;
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return shared_call<Formula, V>(x);
  }
};

}  // namespace omf::op_bessel
