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

// A formula that shares its code in that way, on kRegisters registers at a time. Most long formulas
// would spill with more than two.
template <class Formula, int kRegisters = 2>
struct Shared {
  static constexpr int kInterleave = kRegisters;

  template <class V, class... Others>
  OMF_INLINE V operator()(const V& first, const Others&... others) const {
    return shared_call<Formula, V>(first, others...);
  }
};

// Minus a formula, with its kInterleave. That of a shared one needs no second copy.
template <class Formula>
struct Negated : Formula {
  template <class V, class... Others>
  OMF_INLINE V operator()(const V& first, const Others&... others) const {
    return -Formula::operator()(first, others...);
  }
};

}  // namespace omf
