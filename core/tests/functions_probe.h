// The functions of omf/functions.h as formulas, outside namespace omf as a plugin's may be.
#pragma once

#include "omf/functions.h"

#define FORMULA(Name, function)                 \
  struct Name {                                 \
    template <class V>                          \
    OMF_INLINE V operator()(const V& x) const { \
      return function(x);                       \
    }                                           \
  }
FORMULA(Log1p, log1p);
FORMULA(Expm1, expm1);
FORMULA(Sinpi, sinpi);
FORMULA(Cospi, cospi);

// Calls map(formula), for the one at this index of test_functions.py's EXACT.
template <class Map>
void with_formula(int index, const Map& map) {
  if (index == 0) map(Log1p{});
  if (index == 1) map(Expm1{});
  if (index == 2) map(Sinpi{});
  if (index == 3) map(Cospi{});
}
