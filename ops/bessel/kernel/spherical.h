// j0(x) = sin(x) / x and two derivatives, whose closed forms cancel near zero.
#pragma once

#include "kernel/common.h"
#include "kernel/sine.h"

namespace omf::op_bessel {

template <int kOrder>
struct Spherical {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    const V size = abs(x), square = x * x;
    const auto near = size < kNear;
    const Sum<V> angle = reduced(min(size, Limits<T>::kMax));  // so that infinity gives 0
    const V value = select(near, sinc_series(square), sine<0>(angle.hi, angle.lo) / size);
    if constexpr (kOrder == 0) return value;
    const V slope = (sine<2>(angle.hi, angle.lo) - value) / x;
    const V series = sinc_slope_series(square);
    if constexpr (kOrder == 1) return select(near, x * series, slope);
    return fma(select(near, series, slope / x), T(-2), -value);
  }
};

}  // namespace omf::op_bessel
