// J and Y of orders 0 and 1. Up to kNear they are series in x^2, with a logarithm for Y
// (DLMF 10.8.1). Beyond, J + i Y = M exp(i theta), and what is fitted is how M sqrt(x) and
// theta - x approach their limits (DLMF 10.18).
#pragma once

#include "kernel/common.h"
#include "kernel/sine.h"
#include "omf/math/quotient.h"

namespace omf::op_bessel {

template <class T>
constexpr T kTwoOverPi = T(0.6366197723675814);

enum Kind { kFirst, kSecond };

// J or Y for x >= kNear.
template <Kind kKind, int kOrder, class V, class T = typename V::Scalar>
OMF_INLINE V far_bessel(const V& x) {
  constexpr T kRootTwoOverPi = T(0.7978845608028654);
  constexpr int kQuarters = (kKind == kFirst ? 1 : -1) - 2 * kOrder;
  const Sum<V> angle = reduced(x);
  const V u = T(1) / x, w = u * u;
  const V modulus = fma(w, kOrder == 0 ? order0_modulus(w) : order1_modulus(w), kRootTwoOverPi);
  const V rest = fma(u, kOrder == 0 ? order0_phase(w) : order1_phase(w), angle.lo);
  return modulus / sqrt(x) * sine<kQuarters>(angle.hi, rest);
}

struct FirstKind0 {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V size = abs(x);
    const V far = far_bessel<kFirst, 0>(size);
    return select(size < kNear, j0_series(x * x), far);
  }
};

struct FirstKind1 {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V size = abs(x);
    const V far = far_bessel<kFirst, 1>(size);
    return select(size < kNear, x * j1_series(x * x), select(x < 0.0f, -far, far));
  }
};

struct SecondKind0 {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    const V far = far_bessel<kSecond, 0>(x);
    const V square = x * x;
    return select(x < kNear, fma(log(x) * kTwoOverPi<T>, j0_series(square), y0_series(square)),
                  far);
  }
};

struct SecondKind1 {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    const V far = far_bessel<kSecond, 1>(x);
    const V square = x * x;
    const V logarithm = log_of_normal(max(x, Limits<T>::kMinNormal)) * kTwoOverPi<T>;
    const V pole = quotient_of_small(-kTwoOverPi<T>, abs(x));  // finite at some subnormals
    const V near = fma(x, fma(logarithm, j1_series(square), y1_series(square)), pole);
    return select(x < kNear, select(x < 0.0f, Limits<T>::kNan, near), far);
  }
};

using J0 = Shared<FirstKind0>;
using J1 = Shared<FirstKind1>;
using Y0 = Shared<SecondKind0>;
using Y1 = Shared<SecondKind1>;

// J1' = J0 - J1 / x (DLMF 10.6.2).
struct J1Slope {
  static constexpr int kInterleave = 2;
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V j0 = J0{}(x), j1 = J1{}(x);
    return j0 - select(abs(x) < kNear, j1_series(x * x), j1 / x);
  }
};

// J1'' = J2 / x - J1. The recurrence for J2 cancels near zero.
struct J1Curvature {
  static constexpr int kInterleave = 2;
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    const V j0 = J0{}(x), j1 = J1{}(x);
    return select(abs(x) < kNear, x * j1_second_series(x * x), ((j1 + j1) / x - j0) / x - j1);
  }
};

struct Y1Slope {
  static constexpr int kInterleave = 2;
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    const V y0 = Y0{}(x), y1 = Y1{}(x);
    return max(y0, -Limits<T>::kMax) - y1 / abs(x);  // at zero the second term's pole wins
  }
};

}  // namespace omf::op_bessel
