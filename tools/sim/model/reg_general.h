// The calls that reg_quick.cpp answers first, in the forms that take any lanes and any doubts.
#pragma once

#include "reg_function.h"

namespace omf_sim::reg {

namespace general {
decltype(reg::lanewise) lanewise;
decltype(reg::change_type) change_type;
decltype(reg::compare) compare;
decltype(reg::select) select;
decltype(reg::mask_logic) mask_logic;
decltype(reg::load_mask) load_mask;
decltype(reg::store_mask) store_mask;
}  // namespace general

// A cast's own choice counts only while control bit 60 is clear.
inline Numerics numerics_of_cast(bool saturates) {
  Numerics numerics = core.numerics();
  if (!(core.control >> 60 & 1)) {
    numerics.saturates = saturates;
    numerics.wraps_integers = !saturates;
  }
  return numerics;
}

}  // namespace omf_sim::reg
