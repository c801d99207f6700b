// The derivatives of lgamma and lbeta. In each, n is the order of the polygamma function in it.
#pragma once

#include "coefficients.h"
#include "lbeta.h"
#include "omf/math/digamma.h"
#include "omf/math/polygamma.h"

namespace omf::op_lgamma {

template <class V>
struct SecantAt {
  const V& t;
  const V& u;

  template <class Coefficients>
  OMF_INLINE V operator()(const Coefficients& c) const {
    return detail::secant(t, u, c).slope;
  }
};

// |psi_N(x + h) - psi_N(x)| for N = 1 or 2, as a sum over the poles: with t = 1 / (x + k) and
// u = 1 / (x + h + k), each t^(N+1) - u^(N+1) has the factor t - u = share t. After a few poles,
// the asymptotic series (DLMF 5.15.9) takes over, and its secant has the same factor.
template <int N, class V, class T = typename V::Scalar>
OMF_INLINE V polygamma_difference(const V& x, const V& h) {
  static_assert(N == 1 || N == 2);
  constexpr int kPoles = kIsFloat<V> ? 6 : 12;
  V sum = splat(x, T(0));
  for (int k = kPoles; k >= 0; --k) {
    const V shifted = x + T(k);
    const V t = T(1) / shifted;
    const V share = T(1) / (shifted / h + T(1));
    const V ratio = T(1) - share;  // u / t
    if (k == kPoles) {
      sum = with_asymptotic_series<N, V>(SecantAt<V>{t, ratio * t}) * (share * t);
    } else if constexpr (N == 1) {
      sum = fma(share * t * t, ratio + T(1), sum);
    } else {
      sum = fma(share * t * t * t, fma(ratio, ratio + T(1), T(1)) * T(2), sum);
    }
  }
  return sum;
}

// psi(x + h) - psi(x) for normal x > 0 and finite h >= 0. After one step of the recurrence,
// it is the difference of Stirling's formula term by term, and every term is positive.
template <class V, class T = typename V::Scalar>
OMF_INLINE V digamma_difference(const V& x, const V& h) {
  const V t = T(1) / (x + T(1));
  const V past_sum = x + h + T(1);
  const V factor = stirling_slope_secant(t, T(1) / past_sum) + T(0.5f);
  // Not h times a reciprocal, which a tile flushes to zero for h above 2^126.
  const V smooth = factor * (h / past_sum * t) + log1p(h / (x + T(1)));
  return h / (x + h) / x + smooth;
}

// psi_N(x) - psi_N(x + h), for normal x and h or their limits.
template <int N, class V, class T = typename V::Scalar>
OMF_INLINE V signed_difference(const V& x, const V& h) {
  constexpr T kInfinity = Limits<T>::kInfinity;
  if constexpr (N == 0) {
    const V y = -digamma_difference(x, h);
    return select(h < kInfinity, y, x - h);  // -inf, and NaN if x is infinite too
  } else {
    const V size = select(x < kInfinity, polygamma_difference<N>(x, h), T(0));
    return N == 1 ? size : -size;
  }
}

// psi_N(a) - psi_N(a + b). Two scalings keep subnormals out of the formulas. Where a is tiny, only
// the pole at 0 counts, which is homogeneous in a and b. Where b / a is, the result is linear in b.
template <int N>
struct LbetaSlope {
  static constexpr int kInterleave = 2;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b) const {
    constexpr T kScale = kIsFloat<V> ? T(0x1p26) : T(0x1p60);
    // Small enough that the other poles do not count, and large enough that above it the linear
    // scaling cannot overflow.
    constexpr T kTiny = kIsFloat<V> ? T(N == 0 ? 0x1p-70 : 0x1p-45) : T(0x1p-300);
    constexpr T kTinyRatio = kIsFloat<V> ? T(0x1p-55) : T(0x1p-120);
    const auto at_pole = a < kTiny;
    const auto linear = ~at_pole & (b < a * kTinyRatio);
    // abs turns -0 into 0, and the min keeps a finite b finite.
    V y = signed_difference<N>(
        abs(select(at_pole, a * kScale, a)),
        abs(select(at_pole | linear, min(b * kScale, max(b, Limits<T>::kMax)), b)));
    y = select(linear, y * (1 / kScale), y);
    for (int i = 0; i <= N; ++i) y = select(at_pole, y * kScale, y);
    return within_domain(a, b, y);
  }
};

// -psi_N(a + b), which is any derivative of order N + 1 that is taken in both arguments.
template <int N>
struct LbetaMixed {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& b) const {
    V y = LowOrder<N>{}.positive(abs(a + b));
    if constexpr (N == 1 && !V::kOnTile) {  // a sum that overflows has a subnormal reciprocal
      if (const auto huge = a + b > Limits<T>::kMax; any(huge)) {
        y = select(huge, T(0.5f) / fma(a, T(0.5f), b * T(0.5f)), y);
      }
    }
    return within_domain(a, b, -y);
  }
};

template <int N>
using LgammaSlope = Polygamma<LowOrder<N>>;

// Runs Formula<n>, for an n that the declaration keeps from First to Last.
template <template <int> class Formula, int First, int Last>
struct OfOrder {
  template <class Run>
  static void choose(Run& run, int n) {
    if constexpr (First < Last) {
      if (n > First) return OfOrder<Formula, First + 1, Last>::choose(run, n);
    }
    run(Formula<First>{});
  }
};

struct LgammaDerivative {
  template <class Run>
  static void choose(Run& run, int n) {
    n == 0 ? run(Digamma{}) : OfOrder<LgammaSlope, 1, 3>::choose(run, n);
  }
};
using LbetaDerivative = OfOrder<LbetaSlope, 0, 2>;
using LbetaMixedDerivative = OfOrder<LbetaMixed, 1, 2>;

}  // namespace omf::op_lgamma
