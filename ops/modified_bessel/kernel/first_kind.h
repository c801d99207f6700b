// I0 and I1, plain and times exp(-|x|), with their derivatives. Up to the split they are series in
// x^2 of positive terms (DLMF 10.25.2), and beyond it they come from far.h.
#pragma once

#include "kernel/far.h"

namespace omf::op_modified_bessel {

// A derivative of I, by DLMF 10.29.2. That of I0 is I1.
template <int kOrder, int kDerivative, class V>
OMF_INLINE V near_i(const V& a) {
  const V y = a * a;
  if constexpr (kOrder == 0) return i0_series(y);
  if constexpr (kOrder == 1 && kDerivative == 0) return a * i1_series(y);
  if constexpr (kDerivative == 1) return fma(y, i2_series(y), i1_series(y));
  if constexpr (kDerivative == 2) return a * (i1_series(y) - i2_series(y));
}

// The same, times exp(-a).
template <int kOrder, int kDerivative, class V>
OMF_INLINE V far_i(const V& a) {
  const V value = far_scaled<Kind::kI, kOrder, 0>(a);
  if constexpr (kDerivative == 0) {
    return value;
  } else {
    const V slope = far_scaled<Kind::kI, 0, 0>(a) - value / a;
    return kDerivative == 1 ? slope : value - (slope - value / a) / a;
  }
}

// scaled * exp(a), also where the exponential alone would overflow.
template <class V>
OMF_INLINE V grown(const V& scaled, const V& a) {
  constexpr typename V::Scalar kExpOfFive = 148.4131591025766;
  const auto large = a > (kIsFloat<V> ? 88.0f : 709.0f);
  return select(large, scaled * kExpOfFive, scaled) * exp(select(large, a - 5.0f, a));
}

template <int kOrder, int kDerivative = 0>
struct BesselI {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V a = min(abs(x), kIsFloat<V> ? 93.0f : 715.0f);  // infinite from here on
    const V size = select(a <= kSplitOfI<V>, near_i<kOrder, kDerivative>(a),
                          grown(far_i<kOrder, kDerivative>(a), a));
    return (kOrder + kDerivative) % 2 ? copysign(size, x) : size;
  }
};

template <int kOrder, int kDerivative = 0>
struct ScaledBesselI {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V a = abs(x);
    const V right =
        select(a <= kSplitOfI<V>, near(a), far_scaled<Kind::kI, kOrder, kDerivative>(a));
    if constexpr ((kOrder + kDerivative) % 2 == 0) {
      return right;
    } else if constexpr (kDerivative == 0) {
      return copysign(right, x);
    } else {  // it jumps at 0, where torch gives the mean of the two sides
      return select(x == 0.0f, 0.0f, select(x < 0.0f, -right, right));
    }
  }

  template <class V>
  OMF_INLINE static V near(const V& unbounded) {
    const V a = min(unbounded, kSplitOfI<V>);  // keeps slow subnormals out of unused lanes
    if constexpr (kDerivative == 0) {
      return near_i<kOrder, 0>(a) * exp(-a);
    } else if constexpr (kDerivative == 1 && kOrder == 0) {
      return i0e_near_slope(a);
    } else if constexpr (kDerivative == 1) {
      return (a - kPeakOfI1e<V> - kPeakOfI1eRest<V>)*i1e_near_slope(a);
    } else {  // by Bessel's equation
      const V rest = kOrder == 0 ? i1_series(a * a) : a * i2_series(a * a);
      return fma(ScaledBesselI<kOrder, 1>::near(a), -2.0f, -rest * exp(-a));
    }
  }
};

}  // namespace omf::op_modified_bessel
