// One copy of a long formula for all the CPU kernels that call it, which shortens their build.
#pragma once

#include "omf/formula.h"

namespace omf {
namespace detail {

template <class Formula, class... Arguments>
__attribute__((noinline)) auto out_of_line(const Arguments&... arguments) {
  return Formula{}(arguments...);
}

}  // namespace detail

// Formula{}(arguments...) on lanes V. Ascend's code is all inline.
template <class Formula, class V, class... Arguments>
OMF_INLINE auto shared_call(const Arguments&... arguments) {
  if constexpr (V::kOnTile) {
    return Formula{}(arguments...);
  } else {
    return detail::out_of_line<Formula>(arguments...);
  }
}

}  // namespace omf
