// The tile functions that take several vector calls.
#pragma once

#include "omf/npu/tile.h"

#include "omf/npu/elementary.h"

namespace omf::npu {

OMF_INLINE Tile clear_low_bits(const Tile& x, uint32_t bits) {
  const Tile result(x.pool());
  ordered::ShiftRight(result.data<uint32_t>(), x.data<uint32_t>(), bits, x.count());
  ordered::ShiftLeft(result.data<uint32_t>(), result.data<uint32_t>(), bits, x.count());
  return result;
}

OMF_INLINE Tile copysign(const Tile& size, const Tile& sign) {
  const Tile result = abs(size);
  const Tile sign_bit = clear_low_bits(sign, 31);
  ordered::Or(result.data<uint16_t>(), result.data<uint16_t>(), sign_bit.data<uint16_t>(),
              2 * size.count());
  return result;
}

// There is no multiply-add with a scalar addend, so Horner's rule takes two calls a term. Axpy
// adds a scalar times a stored power in one, which leaves Horner's rule in x^4 between blocks.
class Powers {
 public:
  OMF_INLINE Powers(const Tile& x, int degree)
      : first_(x),
        second_(degree >= 2 ? x * x : x),
        third_(degree >= 3 ? second_ * x : x),
        fourth_(degree >= 4 ? second_ * second_ : x) {}
  OMF_INLINE ~Powers() {}

  template <int N>
  OMF_INLINE Tile combine(const float (&c)[N]) const {
    if constexpr (N == 1) return splat(first_, c[0]);
    const Tile sum = power(N - 1) * c[N - 1];
    for (int i = N - 2; i >= 0; --i) {
      if (i % 4 != 0) {
        ordered::Axpy(sum.data(), power(i).data(), c[i], sum.count());
      } else {
        ordered::Adds(sum.data(), sum.data(), c[i], sum.count());
        if (i > 0) ordered::Mul(sum.data(), sum.data(), fourth_.data(), sum.count());
      }
    }
    return sum;
  }

 private:
  OMF_INLINE const Tile& power(int i) const {
    return i % 4 == 1 ? first_ : i % 4 == 2 ? second_ : i % 4 == 3 ? third_ : fourth_;
  }

  Tile first_, second_, third_, fourth_;
};

template <int N>
OMF_INLINE Tile polynomial(const Tile& x, const float (&c)[N]) {
  return Powers(x, N - 1).combine(c);
}

template <int M, int N>
OMF_INLINE Tile rational(const Tile& x, const float (&p)[M], const float (&q)[N]) {
  const Powers powers(x, (M > N ? M : N) - 1);
  return powers.combine(p) / powers.combine(q);
}

}  // namespace omf::npu
