// The functions of omf/functions.h and omf/math/gamma.h as formulas, outside namespace omf as a
// plugin's may be.
#pragma once

#include "omf/functions.h"
#include "omf/math/gamma.h"

#ifndef WITHOUT_PIECES
// x^2 + c around each centre c: the integers from -9 to 10, and half octaves of x + 1.
template <class T>
constexpr auto kEven = [] {
  omf::Pieces<T, 20, 3> pieces{T(1.5) / omf::Limits<T>::kEpsilon, 0, {}, {}};
  for (int i = 0; i < 20; ++i) {
    const T c = pieces.centres[i] = i - 9;
    pieces.coefficients[i][0] = c * c + c;
    pieces.coefficients[i][1] = 2 * c;
    pieces.coefficients[i][2] = 1;
  }
  return pieces;
}();
template <class T>
constexpr omf::Pieces<T, 4, 3> kGrowing = {1,
                                           omf::Limits<T>::kMantissaBits - 1,
                                           {1, 2, 3, 5},
                                           {{2, 2, 1}, {6, 4, 1}, {12, 6, 1}, {30, 10, 1}}};
#endif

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
#ifndef WITHOUT_PIECES
    if constexpr (Index == 11) return piecewise<kEven<typename V::Scalar>>(x);
    if constexpr (Index == 12) return piecewise<kGrowing<typename V::Scalar>>(x);
#endif
    return x;
  }
};

// Calls map(formula), for the one at this index.
template <int Index = 0, class Map>
void with_formula(int index, const Map& map) {
  if (index == Index) return map(Formula<Index>{});
  if constexpr (Index < 12) with_formula<Index + 1>(index, map);
}
