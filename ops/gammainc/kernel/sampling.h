// One round of Marsaglia and Tsang's rejection sampler for the gamma distribution.
//
// With d = a - 1/3, a standard normal z and t = z / sqrt(9 d), the proposal d (1 + t)^3 is accepted
// when log u < z^2 / 2 + d (1 - v + log v), for v = (1 + t)^3 and a uniform u. That is at least 95%
// of the time. Shapes below 1 are raised by 1, and the caller scales their result back.
#pragma once

#include "omf/formula.h"

namespace omf::op_gammainc {

// (t - t^2 / 2 + t^3 / 3 - log(1 + t)) / t^4, to 1e-7 for |t| < 1/8.
template <class T>
constexpr T kLogRemainder[] = {1 / 4.0f, -1 / 5.0f, 1 / 6.0f,  -1 / 7.0f,
                               1 / 8.0f, -1 / 9.0f, 1 / 10.0f, -1 / 11.0f};

// `sample` is positive once a round has accepted it, and otherwise minus the latest proposal.
struct GammaRound {
  template <class V>
  OMF_INLINE V operator()(const V& a, const V& sample, const V& z, const V& u) const {
    const V d = select(a < 1.0f, a + 1.0f, a) - 1 / 3.0f;
    const V t = z / (sqrt(d) * 3.0f);
    const V root = t + 1.0f;
    const V square = t * t;
    // The bound on log u is -3 d t^4 times that remainder. Its terms cancel where d is large.
    const V near = z * z * square * polynomial(t, kLogRemainder<typename V::Scalar>) * (-1 / 3.0f);
    const V far = d * (log(root) - t + square * (0.5f - t * (1 / 3.0f))) * 3.0f;
    const auto accepted = log(u) < select(abs(t) < 0.125f, near, far);  // never if t <= -1
    const V proposal = d * abs(root * root * root);
    return select(sample > 0.0f, sample, select(accepted, proposal, -proposal));
  }
};

}  // namespace omf::op_gammainc
