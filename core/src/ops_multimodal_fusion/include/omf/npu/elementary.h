// The lane functions that Ascend has no instruction for, on tiles and on traced lanes alike.
#pragma once

#include "omf/formula.h"

namespace omf::npu {

template <class V, class = typename V::Mask>
OMF_INLINE V high_half(const V& x) {
  return clear_low_bits(x, 12);
}

// Ln takes subnormals for zero on dav-3510, so those are scaled by 2^24 first.
template <class V, class = typename V::Mask>
OMF_INLINE V log(const V& x) {
  const auto normal = x >= Limits<float>::kMinNormal;
  const V scaled = log_of_normal(select(normal, x, x * 0x1p24f));
  return select(normal, scaled, scaled - 16.635532f);
}

template <class V, class = typename V::Mask>
OMF_INLINE V log_of_positive(const V& x) {
  return log(x);
}

// x^2 = high^2 + (x - high)(x + high): the first term is exact and the second is small.
template <class V, class = typename V::Mask>
OMF_INLINE V gaussian(const V& x) {
  const V size = min(abs(x), 15.0f);  // zero from here on
  const V high = high_half(size);
  return exp((size - high) * (size + high) * -0.5f) * exp(high * high * -0.5f);
}

template <class V, class = typename V::Mask>
OMF_INLINE V exp_of_square(const V& x) {
  const V size = min(abs(x), 10.0f);  // infinite from here on
  const Sum<V> square = two_product(size, size);
  return exp(square.hi) * (square.lo + 1.0f);
}

}  // namespace omf::npu
