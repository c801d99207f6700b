// The regularised incomplete gamma functions P and Q, their inverses and derivatives, with
// the limits at the edges of the domain.
#pragma once

#include "kernel/density_slopes.h"
#include "kernel/quantile_slopes.h"
#include "omf/math/shared.h"

namespace omf::op_gammainc {

// Several kernels call each of the long formulas. On the CPU they share one copy.
constexpr int kSharedRegisters = 4;

// Lanes with a zero, an infinity, a negative number or a NaN.
template <class V, class T = typename V::Scalar>
OMF_INLINE typename V::Mask is_edge(const V& a, const V& x) {
  return ~((min(a, x) > T(0)) & (max(x, a) < Limits<T>::kInfinity));
}

// At an edge all the mass is to one side of x. There is no limit at (0, 0) or (inf, inf).
template <class V, class T = typename V::Scalar>
OMF_INLINE V by_side(const V& a, const V& x, T mass_below, T mass_above) {
  const V above = select((x < a) & (x >= T(0)), splat(a, mass_above), Limits<T>::kNan);
  return select((a < x) & (a >= T(0)), mass_below, above);
}

template <class V, class T = typename V::Scalar>
OMF_INLINE V with_limits(const V& inside, const V& a, const V& x, T mass_below, T mass_above) {
  const auto edge = is_edge(a, x);
  return any(edge) ? select(edge, by_side(a, x, mass_below, mass_above), inside) : inside;
}

struct Lower {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    return with_limits(lower_tail(a, x, prefactor(a, x)), a, x, T(1), T(0));
  }
};

struct Upper {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    return with_limits(either_tail(a, x, prefactor(a, x), x > T(0)), a, x, T(0), T(1));
  }
};

// dQ/da. At a = 0 the expansions give its limit, the exponential integral.
struct UpperDaBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    const Prefactor<V> f = prefactor(a, x);
    const V slope = times_exp(scaled_slope<false>(a, x, f.logarithm) * f.scale, f.exponent);
    return with_limits(slope, select((a == T(0)) & (x > T(0)), T(1), a), x, T(0), T(0));
  }
};
using UpperDa = Shared<UpperDaBody, kSharedRegisters>;

// dP/dx, or its reciprocal.
template <bool kReciprocal>
struct DensityBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    constexpr T kNone = kReciprocal ? Limits<T>::kInfinity : 0;
    constexpr T kPole = kReciprocal ? 0 : Limits<T>::kInfinity;
    const V inside = density<kReciprocal>(a, x);
    const auto edge = is_edge(a, x);
    if (!any(edge)) return inside;
    const V at_zero = select(a == T(1), a, kPole);
    const auto steep = (x == T(0)) & (a > T(0)) & (a <= T(1));
    return select(edge, select(steep, at_zero, by_side(a, x, kNone, kNone)), inside);
  }
};
template <bool kReciprocal>
using Density = Shared<DensityBody<kReciprocal>, kSharedRegisters>;

// d2P/da dx.
struct DensityDa {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    const V inside = density_da(a, x);
    const V slope = with_limits(inside, select((a == T(0)) & (x > T(0)), T(1), a), x, T(0), T(0));
    return select((x == T(0)) & (a > T(0)) & (a <= T(1)), -Limits<T>::kInfinity, slope);
  }
};

// d2P/dx2. At x = 0 the density starts as x^(a - 1) / Gamma(a), or as 1 - x.
struct DensityDx {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    const V slope = with_limits(density_dx(a, x), a, x, T(0), T(0));
    const auto steep = (x == T(0)) & (a > T(0)) & (a <= T(2));
    if (!any(steep)) return slope;
    const V sign = select(a > T(1), splat(a, T(1)), T(-1));
    return select(steep, select(a == floor(a), sign, sign * Limits<T>::kInfinity), slope);
  }
};

// The slope in a of the density's logarithm, from which higher derivatives are made.
struct Score {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    return select(is_edge(a, x), Limits<T>::kNan, full_quotient(scaled_score(a, x), a));
  }
};

// dx/da at a fixed P: the gradient of a sample x in its shape.
struct SampleDaBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& x) const {
    return with_limits(scaled_slope<true>(a, x, log_ratio(a, x)), a, x, Limits<T>::kInfinity, T(0));
  }
};
using SampleDa = Shared<SampleDaBody, kSharedRegisters>;

struct InverseBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& p, const V& q) const {
    const V x = quantile(a, p, q);
    const auto edge = ~is_inside(a, p, q);
    if (!any(edge)) return x;
    // Between the ends of p, only a = 0 and a = inf are left, and x is a.
    const V limit = select(q == T(0), Limits<T>::kInfinity, select(p > T(0), abs(a), T(0)));
    const V in_domain = select((min(a, p) >= T(0)) & (q >= T(0)), limit, Limits<T>::kNan);
    return select(edge, in_domain, x);
  }
};
using Inverse = Shared<InverseBody, kSharedRegisters>;

// The inverse's derivatives find x again, so that half types get them at the unrounded x.
// They differ from the functions of x only where x = a is 0 or inf.
struct InverseDaBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& p, const V& q) const {
    const V x = Inverse{}(a, p, q);
    V slope = SampleDa{}(a, x);
    if (const auto tiny = may_underflow(a, p, q, x); any(tiny)) {
      slope = select(tiny, tiny_quantile_da(a, p, q), slope);
    }
    return select((x == a) & is_edge(a, x), select(q == T(0), x, min(x, T(1))), slope);
  }
};
using InverseDa = Shared<InverseDaBody, kSharedRegisters>;

struct InverseDpBody {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& a, const V& p, const V& q) const {
    const V x = Inverse{}(a, p, q);
    V slope = Density<true>{}(a, x);
    if (const auto tiny = may_underflow(a, p, q, x); any(tiny)) {
      slope = select(tiny, tiny_quantile_dp(a, p, q), slope);
    }
    if (const auto narrow = is_narrow(a, x); any(narrow)) {
      slope = select(narrow, narrow_quantile_dp(a, p, q), slope);
    }
    return select((x == a) & is_edge(a, x), x, slope);
  }
};
using InverseDp = Shared<InverseDpBody, kSharedRegisters>;

// The inverse and its derivatives take both tails, so that P's and Q's share them.
template <class Formula>
struct GivenLower {
  template <class V>
  OMF_INLINE V operator()(const V& a, const V& p) const {
    return Formula{}(a, p, 1.0f - p);
  }
};

template <class Formula>
struct GivenUpper {
  template <class V>
  OMF_INLINE V operator()(const V& a, const V& q) const {
    return Formula{}(a, 1.0f - q, q);
  }
};

}  // namespace omf::op_gammainc
