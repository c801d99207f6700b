// log |Gamma(x)| on the whole real line, relatively accurate at its zeros 1 and 2.
#pragma once

#include "coefficients.h"
#include "omf/math/gamma.h"
#include "omf/math/widened.h"

namespace omf::op_lgamma {

constexpr float kStirlingFrom = 8;

// Stirling's remainder S(x) for x >= 8, from t = 1 / x, with no division.
template <class V>
OMF_INLINE V far_stirling_remainder(const V& t) {
  return far_stirling_factor(t * t) * t;
}

constexpr uint64_t kBitsOfOne = 0x3ff0000000000000, kBitsOfRootHalf = 0x3fe6a09e667f3bcd;

// The exponent field of x sqrt(2) in the low bits, for the CPU's double lanes and a normal x > 0.
template <class V>
OMF_INLINE V nearest_exponent_field(const V& x) {
  return x.map_bits([](auto b) { return (b + (kBitsOfOne - kBitsOfRootHalf)) >> 52; });
}

// 2^52 plus those bits.
template <class V>
OMF_INLINE V above_two_to_52(const V& field) {
  return field.map_bits([](auto b) { return b | 0x4330000000000000; });
}

// log x as hi + lo, to a third of an ULP, for the CPU's double lanes and 0 < x < inf. With
// x = 2^e (1 + f), the terms e log 2, f and log(1 + f) - f are summed without error.
template <class V>
OMF_INLINE Sum<V> log_as_sum(const V& x) {
  const auto tiny = x < Limits<double>::kMinNormal;
  const V normal = select(tiny, x * 0x1p52, x);
  const V e = above_two_to_52(nearest_exponent_field(normal)) -
              select(tiny, V(0x1p52 + 1075), V(0x1p52 + 1023));
  const V f =
      normal.map_bits([](auto b) { return b - ((b - kBitsOfRootHalf) & 0xfff0000000000000); }) - 1;
  const V of_exponent = e * detail::kLog2Hi<double>;
  const V first = of_exponent + f;
  const V rest = fma(e, detail::kLog2Lo<double>, small_log1p_minus_x(f));
  const V hi = first + rest;
  return {hi, (of_exponent - first + f) + (first - hi + rest)};
}

// A method gives lgamma(x) for x >= 0, and the logarithm that reflection needs.
struct WithFullLog {
  template <class V>
  static OMF_INLINE V logarithm_of(const V& x) {
    return log_of_normal(x);
  }
};

// Three ranges share one logarithm:
//   x < 1/2   lgamma(1 + x) - log x
//   x < 8     (x - 2) log(x) W(x). The zeros are exact, and W is within 0.08 of 5/8, which damps
//             the rounding errors of its fit.
//   beyond    (x - 1/2) (log x - 1) + (log(2 pi) - 1) / 2 + S(x), which overflows with the result.
struct OnTile : WithFullLog {
  template <class V>
  static OMF_INLINE V positive(const V& x) {
    const V logarithm = log(x);
    V y = (middle_factor(x) + 0.625f) * ((x - 2.0f) * logarithm) + 0.0f;  // +0 at 1
    y = select(x < 0.5f, lgamma1p(x) - logarithm, y);
    const V rest = far_stirling_remainder(1.0f / x) + (kHalfLogTwoPi<float> - 0.5f);
    return select(x < kStirlingFrom, y, fma(x - 0.5f, logarithm - 1.0f, rest));
  }
};

// The same ranges. The logarithm's error would be most of the result's, so its low part is kept.
struct InDouble : WithFullLog {
  template <class V>
  static OMF_INLINE V positive(const V& x) {
    const Sum<V> logarithm = log_as_sum(x);
    constexpr double kOffset = 0.41893853320467274178;  // (log(2 pi) - 1) / 2, rounded once
    const V rest = far_stirling_remainder(1 / x) + kOffset;
    V y = fma(x - 0.5, logarithm.hi - 1, fma(x, logarithm.lo, fma(logarithm.lo, -0.5, rest)));
    if (any(x < kStirlingFrom)) {
      const V past_two = x - 2;
      const Sum<V> product = two_product(past_two, logarithm.hi);
      const V lo = fma(x - (past_two + 2), logarithm.hi, fma(past_two, logarithm.lo, product.lo));
      const V middle = fma(product.hi, 0.625, fma(product.hi, middle_factor(x), lo * 0.625));
      y = select(x < kStirlingFrom, middle, y);
      if (any(x < 0.5)) y = select(x < 0.5, lgamma1p(x) - logarithm.lo - logarithm.hi, y);
    }
    return select((x > 0) & (x <= Limits<double>::kMax), y, x + Limits<double>::kInfinity);
  }
};

// log2 x to 30 bits, for the CPU's double lanes and a normal x > 0. Exact at powers of two.
template <class V>
OMF_INLINE V short_log2(const V& x) {
  const V field = nearest_exponent_field(x);
  const V power = field.map_bits([](auto b) { return b << 52; });
  const V s = (x - power) / (x + power);
  return fma(s, short_log2_factor(s * s), above_two_to_52(field) - (0x1p52 + 1023));
}

// For float results from double lanes, where rounding errors do not count and short fits do. With
// a fitted F for each range, and for 0 < x < inf only:
//   x < 1     z = x        z (z - 1) F(x) - log x
//   beyond    z = x - 1    z (z - 1) F(x) + (x - 1/2) log x - 3/2 z log 2
// Nothing but the fitted term is left at 1 and 2, so the zeros are exact.
struct ForFloat {
  static constexpr double kLog2 = 0x1.62e42fefa39fp-1;  // short enough that 3/2 of it is exact

  template <class V>
  static OMF_INLINE V logarithm_of(const V& x) {
    return short_log2(x) * kLog2;
  }

  template <class V>
  static OMF_INLINE V positive(const V& x) {
    const V log2 = short_log2(x);
    const auto low = x < 1;
    const V z = select(low, x, x - 1);
    const V fitted = select(low, polynomial(x, kBelowOneP), polynomial(x, kFromOneP)) /
                     select(low, polynomial(x, kBelowOneQ), polynomial(x, kFromOneQ));
    const V slope = fma(z - 1, fitted, select(low, 0, fma(log2, kLog2, -1.5 * kLog2)));
    return fma(z, slope, log2 * select(low, V(-kLog2), 0.5 * kLog2));
  }

  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return positive(x);
  }
};

// lgamma(-a) = -log(a |sin(pi a)| / pi) - lgamma(a), from DLMF 5.5.3. No argument is rounded, so
// the error does not grow with a. Poles and -inf give +inf, as in torch.
template <class Method>
struct Lgamma {
  static constexpr int kInterleave = 2;

  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    const V size = abs(x);
    const V y = Method::positive(size);
    // Nearer to 0 the function is even to every digit, and the product below would underflow.
    const auto left = x < -Limits<T>::kEpsilon;
    if (!any(left)) return y;
    const V offset = abs(size - round(size));
    const V product = sinc(offset * offset) * (offset * size);
    const V reflected = -(Method::logarithm_of(product) + y);
    return select(left, select(product > T(0), reflected, Limits<T>::kInfinity), y);
  }
};

// The CPU's float lanes. They judge the edges before they widen, which takes half the work.
struct OfFloats {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    constexpr float kInfinity = Limits<float>::kInfinity;
    if (!any(~((x > 0) & (x < kInfinity)))) return Widened<ForFloat>{}(x);
    const V size = abs(x);
    return select((size > 0) & (size < kInfinity), Widened<Lgamma<ForFloat>>{}(x),
                  size + kInfinity);
  }
};

struct Value {
  template <class Run>
  static void choose(Run& run) {
    if constexpr (Run::kOnTile) {
      run(Lgamma<OnTile>{});
    } else if constexpr (sizeof(typename Run::Scalar) == sizeof(float)) {
      run(OfFloats{});
    } else {
      run(Lgamma<InDouble>{});
    }
  }
};

}  // namespace omf::op_lgamma
