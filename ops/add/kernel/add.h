// Half types add in float32 and round once, as torch does.
#pragma once

#include "omf/formula.h"

namespace omf::add {

struct Value {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y) const {
    return x + y;
  }
};

}  // namespace omf::add
