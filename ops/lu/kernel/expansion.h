// The determinant of order 2 or 3 by its formula, which needs no pivots and no division.
#pragma once

#include "omf/matrix/block.h"

namespace omf::op_lu {

template <class V>
struct Expansion {
  V det;
  typename V::Mask is_sure;
};

// Of rows 0 and 1 and columns j and k, within 2 ULP however much cancels: the products are exact.
template <class B, class V = typename B::Value>
OMF_INLINE V minor_of(const B& a, int32_t j, int32_t k) {
  const Sum<V> plus = two_product(a(0, j), a(1, k)), minus = two_product(a(0, k), a(1, j));
  return (plus.hi - minus.hi) + (plus.lo - minus.lo);
}

// Its error is what rounding the last row would cause. It is sure where nothing can leave the
// range, and the matrix is far from singular.
template <class B, class V>
OMF_INLINE Expansion<V> expand(const B& a, const V& largest_entry) {
  using T = typename V::Scalar;
  V det = minor_of(a, 0, 1), least = largest_entry * largest_entry * T(0x1p-14f);
  if (a.rows == 3) {
    det = fma(det, a(2, 2), fma(minor_of(a, 1, 2), a(2, 0), minor_of(a, 2, 0) * a(2, 1)));
    least = least * largest_entry;
  }
  return {det, (abs(det) > least) & (largest_entry > T(0x1p-24f)) & (largest_entry < T(0x1p24f))};
}

}  // namespace omf::op_lu
