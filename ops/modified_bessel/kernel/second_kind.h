// K0 and K1, plain and times exp(x), with their derivatives. Up to the split they are log(x) I(x)
// and a series (DLMF 10.31.1), and beyond it they come from far.h.
#pragma once

#include "kernel/far.h"
#include "omf/math/quotient.h"

namespace omf::op_modified_bessel {

// Both orders up to the split. The logarithm makes them NaN below zero.
template <class V>
struct NearK {
  V k0, k1, inverse;

  OMF_INLINE static NearK at(const V& x) {
    const V y = x * x;
    const V logarithm = log(x);
    const V inverse = quotient_of_small(1.0f, abs(x));
    // The floor keeps 0 * inf out of the pole.
    const V rest = fma(max(logarithm, -800.0f), i1_series(y), k1_series(y));
    return {fma(-logarithm, i0_series(y), k0_series(y)), fma(x, rest, inverse), inverse};
  }
};

// The derivative of K0 is -K1, and that of K1 is -K0 - K1 / x.
template <int kOrder, int kDerivative = 0>
struct BesselK {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const auto near = NearK<V>::at(x);
    const V k0 = far_scaled<Kind::kK, 0, 0>(x), k1 = far_scaled<Kind::kK, 1, 0>(x);
    return select(x <= kSplitOfK<V>, combined(near.k0, near.k1, near.inverse),
                  combined(k0, k1, near.inverse) * exp(-x));
  }

  template <class V>
  OMF_INLINE static V combined(const V& k0, const V& k1, const V& inverse) {
    if constexpr (kDerivative == 0) return kOrder == 0 ? k0 : k1;
    return kOrder == 0 ? -k1 : -fma(k1, inverse, k0);
  }
};

template <int kOrder, int kDerivative = 0>
struct ScaledBesselK {
  static constexpr int kInterleave = 2;

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return select(x <= kSplitOfK<V>, near_over_exp(x) * exp(min(x, 1.0f)),
                  far_scaled<Kind::kK, kOrder, kDerivative>(x));
  }

  // Arranged so that no infinities cancel at the pole.
  template <class V>
  OMF_INLINE static V near_over_exp(const V& x) {
    const auto [k0, k1, w] = NearK<V>::at(x);
    if constexpr (kDerivative == 0) return kOrder == 0 ? k0 : k1;
    if constexpr (kDerivative == 1)
      return kOrder == 0 ? min(k0, 800.0f) - k1 : fma(k1, 1.0f - w, -k0);
    if constexpr (kOrder == 0) return fma(k1, w - 2.0f, k0 + k0);
    return fma(k1 + k1, fma(w, w - 1.0f, 1.0f), k0 * (w - 2.0f));
  }
};

}  // namespace omf::op_modified_bessel
