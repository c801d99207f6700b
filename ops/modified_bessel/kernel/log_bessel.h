// log I and log K of real order, and their first derivatives, with the limits at the domain's
// edges.
#pragma once

#include "kernel/log_near_i.h"
#include "omf/math/shared.h"

namespace omf::op_modified_bessel {
namespace real_order {

enum class Part { kValue, kDv, kDx };

// Below this order, an even function's slope is linear. Scaling it keeps subnormals out.
constexpr float kLeastOrder = 0x1p-40f;

template <class V, class T = typename V::Scalar>
OMF_INLINE V share_of_least_order(const V& v) {
  return min(v, T(kLeastOrder)) * T(1 / kLeastOrder);
}

// Both slopes in v call this, and on the CPU they share one copy.
struct SlopedNearK {
  template <class V>
  OMF_INLINE NearLog<V> operator()(const V& v, const V& x, const typename V::Mask& near) const {
    return near_log_k(v, x, near);
  }
};

template <int kSign, Part kPart, class V, class T = typename V::Scalar>
OMF_INLINE V near_part(const V& v, const V& x, const typename V::Mask& near) {
  if constexpr (kPart == Part::kDv && kSign > 0) {
    return near_log_i_dv(v, x, shared_call<SlopedNearK, V>(v, x, near));
  } else if constexpr (kPart == Part::kDv) {
    const NearLog<V> k = shared_call<SlopedNearK, V>(max(v, T(kLeastOrder)), x, near);
    return k.logarithm.slope * share_of_least_order(v);
  } else if constexpr (kSign > 0) {
    return kPart == Part::kValue ? near_log_i(v, x) : near_log_i_dx(v, x);
  } else {
    const NearLog<V> k = near_log_k(v, x, near);
    return kPart == Part::kValue ? k.logarithm.value : -quotient_of_small(k.steepness.value, x);
  }
}

template <int kSign, Part kPart, class V, class T = typename V::Scalar>
OMF_INLINE V far_part(const V& v, const V& x) {
  if constexpr (kPart == Part::kValue) {
    return Debye<kSign, V>(v, x).value();
  } else if constexpr (kPart == Part::kDx) {
    return Debye<kSign, V>(v, x).dx();
  } else {
    V slope = Debye<kSign, V>(max(v, T(kLeastOrder)), x).dv() * share_of_least_order(v);
    if constexpr (kSign > 0) {
      const auto low = (v < T(0.25f)) & ~is_near(v, x);
      if (any(low)) slope = select(low, slope - far_k0_over_i0(x), slope);
    }
    return slope;
  }
}

// For x = 0 or v = inf, where I vanishes and K has a pole unless v = 0, and for x = inf.
template <int kSign, Part kPart, class V, class T = typename V::Scalar>
OMF_INLINE V limit(const V& v, const V& x) {
  constexpr T kInfinity = Limits<T>::kInfinity;
  constexpr T kFarOut = kPart == Part::kValue ? kInfinity : kPart == Part::kDx ? 1 : 0;
  constexpr T kSteep = kPart == Part::kDx ? kInfinity : -kInfinity;
  constexpr bool kIsFlatAtZero = (kSign > 0) != (kPart == Part::kDv);
  V found = select(x == kInfinity, splat(x, kSign * kFarOut), kSign * kSteep);
  if constexpr (kIsFlatAtZero) found = select((v == T(0)) & (x == T(0)), T(0), found);
  return select((v >= T(0)) & (x >= T(0)) & (min(v, x) < kInfinity), found, Limits<T>::kNan);
}

template <int kSign, Part kPart>
struct Logarithm {
  static constexpr int kInterleave = 2;

  struct Body {
    template <class V, class T = typename V::Scalar>
    OMF_INLINE V operator()(const V& order, const V& x) const {
      const V v = kSign > 0 ? order : abs(order);  // K is even in its order
      const auto near = is_near(v, x);
      V y = x;
      if (any(~near)) y = far_part<kSign, kPart>(v, x);
      if (any(near)) y = select(near, near_part<kSign, kPart>(v, x, near), y);
      const auto edge = ~((v >= T(0)) & (x > T(0)) & (max(v, x) < Limits<T>::kInfinity));
      if (any(edge)) y = select(edge, limit<kSign, kPart>(v, x), y);
      if constexpr (kSign < 0 && kPart == Part::kDv) y = select(order < T(0), -y, y);
      return y;
    }
  };

  template <class V>
  OMF_INLINE V operator()(const V& v, const V& x) const {
    return shared_call<Body, V>(v, x);
  }
};

}  // namespace real_order

using LogI = real_order::Logarithm<1, real_order::Part::kValue>;
using LogIDv = real_order::Logarithm<1, real_order::Part::kDv>;
using LogIDx = real_order::Logarithm<1, real_order::Part::kDx>;
using LogK = real_order::Logarithm<-1, real_order::Part::kValue>;
using LogKDv = real_order::Logarithm<-1, real_order::Part::kDv>;
using LogKDx = real_order::Logarithm<-1, real_order::Part::kDx>;

}  // namespace omf::op_modified_bessel
