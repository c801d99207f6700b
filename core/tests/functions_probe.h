// The functions of omf/functions.h and omf/math/gamma.h as formulas, outside namespace omf as a
// plugin's may be.
#pragma once

#include "omf/functions.h"
#include "omf/math/gamma.h"

// In the order of test_functions.py's NAMES.
template <int Index>
struct Formula {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    if constexpr (Index == 0) return log1p(x);
    if constexpr (Index == 1) return expm1(x);
    if constexpr (Index == 2) return sinpi(x);
    if constexpr (Index == 3) return cospi(x);
    if constexpr (Index == 4) return omf::stirling_remainder(x);
    if constexpr (Index == 5) return omf::stirling_slope(x);
    if constexpr (Index == 6) return omf::far_stirling_slope(x);
    if constexpr (Index == 7) return omf::stirling_remainder_secant(x, x * x);
    if constexpr (Index == 8) return omf::stirling_slope_secant(x, x * x);
    if constexpr (Index == 9) return omf::small_log1p_minus_x(x);
    if constexpr (Index == 10) return omf::lgamma1p(x);
  }
};

// Calls map(formula), for the one at this index.
template <int Index = 0, class Map>
void with_formula(int index, const Map& map) {
  if (index == Index) return map(Formula<Index>{});
  if constexpr (Index < 10) with_formula<Index + 1>(index, map);
}
