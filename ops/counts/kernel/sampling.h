// Draws from a law, given uniforms u and v in [0, 1]: some rounds of rejection, then a finish.
//
// A kernel has four inputs at most, so `state` serves twice. It is the rate or the count until a
// round accepts a proposal, and from then on it is minus the sample.
#pragma once

#include "kernel/laws.h"

namespace omf::op_counts {

constexpr float kLeastMeanToReject = 20;

// Hormann's transformed rejection (The generation of binomial random variates, 1993), with the
// Poisson law as its limit p = 0. The hat's area here includes a bound on the mode's probability.
struct Round {
  template <class Law, class V>
  static OMF_INLINE V apply(const Law& law, const V& state, const V& u, const V& v) {
    const V b = fma(sqrt(law.mean * (1.0f - law.p)), 2.53f, 1.15f);
    const V a = fma(b, 0.0248f, fma(law.p, 0.01f, -0.0873f));
    const V area = 2.05f / b + 1.135f;
    const V centred = u - 0.5f;
    const V margin = 0.5f - abs(centred);
    const V stretch = a / margin;

    // The mean's whole part joins last, or it would round the proposal before the floor does.
    const V whole = floor(law.mean);
    const V part = law.mean - whole;
    const V steps = floor(fma(fma(stretch, 2.0f, b), centred, part + 0.5f));
    const V k = whole + steps;

    const V height = (v + 0x1p-25f) * area;  // never 0, which would accept any outlier
    const auto below = height < law.mass(k, steps - part) * (stretch / margin + b);
    const auto accepted = below & (k >= 0.0f) & (law.mean >= kLeastMeanToReject);
    return select(accepted, -max(law.outcome(k), 0.5f), state);  // -1/2 stands for 0
  }
};

template <class V>
struct PartialSum {
  V last;   // the k of its last term
  V total;  // over the probability of 0
};

// Adds the probabilities of 1, 2, ... until their sum passes `limit`, or stops growing.
template <class Law, class V>
OMF_INLINE PartialSum<V> sum_up_to(const Law& law, const V& limit, typename V::Mask open) {
  V k = splat(limit, 0.0f);
  V term = splat(limit, 1.0f);
  PartialSum<V> sum{k, k};
  while (any(open)) {
    k = k + 1.0f;
    term = term * law.ratio(k);
    const V total = sum.total + term;
    open = open & (total > sum.total);
    sum = {select(open, k, sum.last), select(open, total, sum.total)};
    open = open & (total <= limit);
  }
  return sum;
}

// Inverts the distribution function where the mean is small. The terms are summed once to find
// their total, so rounding leaves no gap at the end. The outcome 0 comes last, and the uniform has
// more digits near 0, so a tiny chance of any other is kept.
struct Finish {
  template <class Law, class V, class T = typename V::Scalar>
  static OMF_INLINE V apply(const Law& law, const V& state, const V& u, const V& v) {
    const auto small = (state >= 0.0f) & (law.mean < kLeastMeanToReject);
    const V positive = sum_up_to(law, splat(u, Limits<T>::kInfinity), small).total;
    const V uniform = min((floor(u * 0x1p16f) + v) * 0x1p-16f, 1 - 0x1p-24f);
    const V limit = uniform * (positive + 1.0f);
    const V inverted = sum_up_to(law, limit, small & (limit < positive)).last;
    // What every round rejected gets the mean. That carries an infinity or a NaN through too.
    const V k = select(small, inverted, round(law.mean));
    return select(state < 0.0f, floor(-state), law.outcome(k));
  }
};

template <class Step>
struct OfPoisson {
  template <class V>
  OMF_INLINE V operator()(const V& state, const V& u, const V& v) const {
    return Step::apply(Poisson<V>(state), state, u, v);
  }
};

template <class Step>
struct OfBinomial {
  template <class V>
  OMF_INLINE V operator()(const V& state, const V& p, const V& u, const V& v) const {
    return Step::apply(Binomial<V>(state, p), state, u, v);
  }
};

}  // namespace omf::op_counts
