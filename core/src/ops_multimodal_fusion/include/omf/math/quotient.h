// Division where either side may be subnormal. dav-3510 would take it for zero, so on a tile both
// sides are first multiplied by a power of two.
#pragma once

#include "omf/formula.h"

namespace omf {
namespace detail {

constexpr float kSubnormalLift = 0x1p24f;

}  // namespace detail

// a / b, for any a and b.
template <class V>
OMF_INLINE V full_quotient(const V& a, const V& b) {
  if constexpr (V::kOnTile) {
    const auto tiny = min(abs(a), abs(b)) < Limits<float>::kMinNormal;
    const V lift = select(tiny, splat(a, detail::kSubnormalLift), 1.0f);
    return (a * lift) / (b * lift);
  } else {
    return a / b;
  }
}

// Cheaper, where both are below 2^104 in size. a may be a scalar.
template <class Numerator, class V>
OMF_INLINE V quotient_of_small(const Numerator& a, const V& b) {
  if constexpr (V::kOnTile) {
    return (a * detail::kSubnormalLift) / (b * detail::kSubnormalLift);
  } else {
    return a / b;
  }
}

}  // namespace omf
