// A three-term recurrence, run in each lane as far as that lane's degree.
#pragma once

#include <type_traits>

#include "omf/math/shared.h"

namespace omf::op_polynomials {

constexpr float kMaxDegree = 16384;  // as MAX_DEGREE in the Python package

// With a(k) = a1 k + a0 and c(k) = c1 k + c0, from p(0) = 1:
//
//   p(k + 1) = a(k) t p(k) - c(k) p(k - 1),   p(1) = first t,   for t = x.
//
// At an end of the interval the two terms cancel to 1, and n^2 times a rounding of x is lost. So a
// family that may have more digits there carries d(k) = p(k) - p(k - 1), as Reinsch did:
//
//   d(k + 1) = a(k) t p(k) + c(k) d(k),   d(1) = first t + first_step,   for t = x - right.
template <class T>
struct Coefficients {
  T a1 = 0, a0 = 0, c1 = 0, c0 = 0;
  T first = 0, first_step = 0;
  T left = 0, centre = 0, right = 0;  // below the centre, x is mirrored
  T weight = 1;                       // the polynomial is weight p + (1 - weight) d
  // A derivative is `factor` n (n - 1) ..., with `falling` terms, times that of degree n - order.
  T factor = 1, order = 0;
  int falling = 0;
};

// kFromEnd chooses the second form. With kDivided, each step is divided by k + 1, and c1 is 1.
template <class T, bool kFromEnd, bool kDivided>
struct Recurrence : Coefficients<T> {
  // Powers of two that keep a rescaled step in range. Double's are the eighth powers of float's.
  static constexpr T ranged(T x) {
    return sizeof(T) == sizeof(float) ? x : x * x * x * x * x * x * x * x;
  }
  static constexpr T kRoot = ranged(0x1p10f);
  static constexpr T kLarge = kRoot * kRoot * kRoot;
  static constexpr T kHuge = ranged(0x1p70f);  // from here on, every degree above 1 overflows

  // With kRescaled the terms are divided by root^3, which grows as they do.
  template <bool kRescaled, class V>
  OMF_INLINE V climb(const V& t, const V& degree, const V& weight) const {
    V other = kFromEnd ? fma(t, this->first, this->first_step) : splat(t, T(1));
    V p = kFromEnd ? other + T(1) : t * this->first;
    V root = splat(t, T(1));
    const auto steep = abs(t) > kRoot;
    const V growth = select(steep, splat(t, kLarge), kRoot);
    const V shrink = select(steep, splat(t, 1 / (kLarge * kLarge * kLarge)), 1 / kLarge);
    std::conditional_t<V::kOnTile, V, T> k = T(1);
    for (auto open = degree > k; any(open); open = degree > k) {
      if constexpr (kRescaled) {
        const auto large = open & (abs(p) > kLarge);
        p = select(large, p * shrink, p);
        other = select(large, other * shrink, other);
        root = select(large, root * growth, root);
      }
      const V at = kDivided ? t * (k * this->a1 + this->a0) : t * this->a0;
      const V carried = other * (kDivided ? k + this->c0 : k * this->c1 + this->c0);
      k = k + T(1);
      V next = kFromEnd ? fma(at, p, carried) : at * p - carried;
      if constexpr (kDivided) next = next / k;
      other = kFromEnd ? select(open, next, other) : p;
      p = select(open, kFromEnd ? p + next : next, p);
    }
    if constexpr (kFromEnd) p = fma(weight, p, (T(1) - weight) * other);
    root = min(root, Limits<T>::kMax);  // a zero stays zero
    return kRescaled ? p * root * root * root : p;
  }

  // A term may overflow where the result does not, and inf - inf has lost the result's sign.
  struct WithoutOverflow {
    template <class V>
    OMF_INLINE V operator()(const Recurrence& self, const V& t, const V& degree,
                            const V& weight) const {
      const V bounded = min(max(t, -kHuge), kHuge);
      return self.template climb<true>(bounded, degree, weight) * max(abs(t) * (1 / kHuge), T(1));
    }
  };

  template <class V>
  OMF_INLINE V operator()(const V& x, const V& n) const {
    const auto valid = (n < T(kMaxDegree + 1)) & (x == x);
    const V whole = floor(select(valid, max(n, T(0)), T(0)));
    const V degree = whole - this->order;
    const auto mirrored = x < this->centre;
    const V t = kFromEnd ? select(mirrored, this->left - x, x - this->right) : x;
    const V weight = select(mirrored, splat(x, 2 - this->weight), this->weight);

    V result = select(degree > T(0), climb<false>(t, degree, weight), T(1));
    const auto lost = ~(abs(result) < Limits<T>::kInfinity);
    if (any(lost)) {
      const V again = shared_call<WithoutOverflow, V>(*this, t, select(lost, degree, T(0)), weight);
      result = select(lost, again, result);
    }
    if constexpr (kFromEnd) {
      const V half = degree * T(0.5f);
      result = select(mirrored & (floor(half) < half), -result, result);
    }
    result = result * this->factor;
    for (int i = 0; i < this->falling; ++i) result = result * (whole - static_cast<T>(i));
    return select(valid, select((degree < T(0)) | (n <= T(-1)), T(0), result), Limits<T>::kNan);
  }
};

}  // namespace omf::op_polynomials
