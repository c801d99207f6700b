// Beyond the split, each scaled function and derivative is a power of x times nearly a constant
// (DLMF 10.40). Only the rest is fitted, so the fit's rounding errors hardly show. Derivatives have
// fits of their own, because the recurrences lose a factor of x with each one.
#pragma once

#include "kernel/coefficients.h"

namespace omf::op_modified_bessel {

template <Kind kKind, int kOrder, int kDerivative, class V>
OMF_INLINE V far_scaled(const V& a) {
  using Fit = FarFit<kKind, kOrder, kDerivative>;
  constexpr typename V::Scalar kSplit = kKind == Kind::kI ? kSplitOfI<V> : kSplitOfK<V>;
  constexpr typename V::Scalar kLimit = Fit::kLimit;
  V result = (Fit::correction(min(a, kFlat<V>) - kSplit) + kLimit) / sqrt(a);
  for (int i = 0; i < kDerivative; ++i) result = result / a;
  return result;
}

}  // namespace omf::op_modified_bessel
