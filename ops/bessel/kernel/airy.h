// Ai and Ai'. In the middle they are polynomials. Outside, with t = 2 |x|^(3/2) / 3, they are
// |x|^(-1/4) or |x|^(1/4) times a wave in t on the left (DLMF 9.8), and times exp(-t) and a slowly
// varying factor on the right (DLMF 9.7.5). Both magnify an error in t, so t has two words.
#pragma once

#include "kernel/common.h"
#include "kernel/sine.h"

namespace omf::op_bessel {

constexpr float kAiryLeft = -2, kAiryRight = 1;

// 2 size^(3/2) / 3, given the square root to an ULP or so.
template <class V, class T = typename V::Scalar>
OMF_INLINE Sum<V> airy_exponent(const V& size, const V& root) {
  constexpr T kTwoThirds = T(2) / 3;
  constexpr T kTwoThirdsLo = Limits<T>::kEpsilon / (kIsFloat<V> ? -6 : 6);
  const Sum<V> square = two_product(root, root);
  const Sum<V> power = two_product(size, root);
  // Newton's step adds (size - root^2) / (2 root) to the root, and size / root is nearly the root.
  const V lo = fma((size - square.hi) - square.lo, root * T(0.5), power.lo);
  const Sum<V> t = two_product(power.hi, splat(size, kTwoThirds));
  return {t.hi, fma(lo, kTwoThirds, fma(power.hi, kTwoThirdsLo, t.lo))};
}

template <bool kSlope>
struct Airy {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    constexpr T kLimit = T(0.5641895835477563);  // 1 / sqrt(pi)
    const auto left = x < kAiryLeft;
    const V size = max(abs(x), kAiryRight), root = sqrt(size);
    const Sum<V> t = airy_exponent(size, root);
    // Further left, neighbouring numbers are many waves apart. Further right, the result is 0.
    const V lo = select((x > -1 / Limits<T>::kEpsilon) & (x < T(128)), t.lo, T(0));
    const V hi = min(t.hi, Limits<T>::kMax);
    const Sum<V> angle = reduced(select(left, hi, T(0)));

    const V u = T(1) / hi, w = u * u;
    const V modulus = fma(w, kSlope ? airy_slope_modulus(w) : airy_modulus(w), kLimit);
    const V rest = fma(u, kSlope ? airy_slope_phase(w) : airy_phase(w), angle.lo + lo);
    const V wave = sine<(kSlope ? -1 : 1)>(angle.hi, rest);

    const V excess = u * (kSlope ? airy_slope_decay(u) : airy_decay(u));
    const V decaying = fma(excess + kLimit / 2, -lo, excess) + kLimit / 2;
    const V slow = select(left, modulus, kSlope ? -decaying : decaying);
    const V scaled = kSlope ? slow * sqrt(root) : slow / sqrt(root);
    const V outside =
        select(size <= Limits<T>::kMax, scaled * select(left, wave, exp(-hi)), Limits<T>::kNan);
    return select(left | (x > kAiryRight), outside, kSlope ? airy_slope_middle(x) : airy_middle(x));
  }
};

}  // namespace omf::op_bessel
