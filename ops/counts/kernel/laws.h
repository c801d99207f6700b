// The Poisson and binomial probabilities, in forms that do not cancel at large means.
//
// A law has its `mean`, the chance `p` of one trial, the `ratio` of the probabilities of k and
// k - 1, and the `mass` at k. That also takes k - mean, which is known better than a large k.
#pragma once

#include "omf/math/gamma.h"
#include "omf/math/normal.h"

namespace omf::op_counts {

// rate^k exp(-rate) / k!, times sqrt(2 pi). Stirling's formula for m = k + 1 leaves the exponent
// m (log(1 + x) - x) with x = rate / m - 1, in which the large terms have cancelled exactly.
template <class V>
OMF_INLINE V scaled_poisson_mass(const V& rate, const V& k, const V& excess) {
  const V m = k + 1.0f;
  const V x = -(excess + 1.0f) / m;
  const V deficit = select(suits_small_log1p(x), small_log1p_minus_x(x), log(rate / m) - x);
  return exp(m * deficit - stirling_remainder(m)) * (sqrt(m) / rate);
}

template <class V>
struct Poisson {
  V mean;
  V p;

  OMF_INLINE explicit Poisson(const V& rate) : mean(rate), p(splat(rate, 0.0f)) {}

  OMF_INLINE V ratio(const V& k) const { return mean / k; }

  OMF_INLINE V mass(const V& k, const V& excess) const {
    return scaled_poisson_mass(mean, k, excess) * kNormalPeak<V>;
  }

  OMF_INLINE V outcome(const V& k) const { return k; }
};

// Counts the rarer of successes and failures, so p is at most 1/2. As in torch, a chance outside
// [0, 1] stands for the nearer end.
template <class V>
struct Binomial {
  V n;
  V chance;
  V p;
  V mean;

  OMF_INLINE Binomial(const V& count, const V& given)
      : n(floor(count)),
        chance(given),
        p(max(min(given, 1.0f - given), 0.0f)),
        mean(select((p == 0.0f) & (n > 0.0f), p, n * p)) {}  // not inf * 0

  OMF_INLINE V ratio(const V& k) const { return (n - (k - 1.0f)) * p / ((1.0f - p) * k); }

  // Two Poisson counts, given that their sum is n.
  OMF_INLINE V mass(const V& k, const V& excess) const {
    const V others = scaled_poisson_mass(n - mean, n - k, -excess) * sqrt(n);
    const V both = scaled_poisson_mass(mean, k, excess) * others;
    return select(k <= n, both * exp(stirling_remainder(n)) * kNormalPeak<V>, 0.0f);
  }

  OMF_INLINE V outcome(const V& k) const {
    constexpr auto kInfinity = Limits<typename V::Scalar>::kInfinity;
    return select((chance > 0.5f) & (k < kInfinity), n - k, k);
  }
};

}  // namespace omf::op_counts
