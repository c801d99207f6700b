// The CPU's lane type. omf/formula.h lists what it offers.
#pragma once

#include "omf/cpu/simd.h"
#include "omf/formula.h"

// The body of a function that gives `expression` in each register i of a `Result`.
#define OMF_EACH_REGISTER(Result, expression)                                           \
  Result result;                                                                        \
  _Pragma("GCC unroll 8") for (int i = 0; i < K; ++i) result.registers[i] = expression; \
  return result

namespace omf {

template <class T, int K, int Bytes = simd::kBytes>
struct LaneMask {
  using Bits = typename simd::Comparison<T, Bytes>::Mask;
  mutable Bits registers[K];  // as in Lanes

  friend OMF_INLINE LaneMask operator&(const LaneMask& a, const LaneMask& b) {
    OMF_EACH_REGISTER(LaneMask, a.registers[i] & b.registers[i]);
  }
  friend OMF_INLINE LaneMask operator|(const LaneMask& a, const LaneMask& b) {
    OMF_EACH_REGISTER(LaneMask, a.registers[i] | b.registers[i]);
  }
  friend OMF_INLINE LaneMask operator~(const LaneMask& a) {
    OMF_EACH_REGISTER(LaneMask, ~a.registers[i]);
  }
  friend OMF_INLINE bool any(const LaneMask& a) {
    Bits merged = a.registers[0];
    for (int i = 1; i < K; ++i) merged |= a.registers[i];
    return simd::any(merged);
  }
};

// K registers that take each step together, so that one's latency hides behind the others.
template <class T, int K, int Bytes = simd::kBytes>
struct Lanes {
  using Scalar = T;
  using Mask = LaneMask<T, K, Bytes>;
  using Values = typename simd::Register<T, Bytes>::Values;
  using Bits = typename simd::Register<T, Bytes>::Bits;
  using Word = typename simd::Register<T, Bytes>::Word;
  static constexpr bool kFused = simd::kFused;
  static constexpr bool kOnTile = false;
  static constexpr int kRegisters = K;
  static constexpr int kPerRegister = Bytes / sizeof(T);
  static constexpr int kSize = K * kPerRegister;

  // Mutable, because GCC keeps any other const struct in memory.
  mutable Values registers[K];

  Lanes() = default;
  // Implicit, so that every function below takes scalars too. Subtracting keeps -0.
  OMF_INLINE Lanes(T value) {
    for (int i = 0; i < K; ++i) registers[i] = value - Values{};
  }
  static OMF_INLINE Lanes load(const T* from) {
    OMF_EACH_REGISTER(Lanes, *reinterpret_cast<const Unaligned*>(from + i * kPerRegister));
  }
  OMF_INLINE void store(T* to) const {
    for (int i = 0; i < K; ++i) *reinterpret_cast<Unaligned*>(to + i * kPerRegister) = registers[i];
  }

  // Float lanes as doubles and back, in the same order.
  OMF_INLINE auto widened() const {
    Lanes<double, 2 * K, Bytes> wide;
#pragma GCC unroll 8
    for (int i = 0; i < K; ++i) {
      wide.registers[2 * i] = simd::widen_low(registers[i]);
      wide.registers[2 * i + 1] = simd::widen_high(registers[i]);
    }
    return wide;
  }
  static OMF_INLINE Lanes narrowed(const Lanes<double, 2 * K, Bytes>& wide) {
    OMF_EACH_REGISTER(Lanes, simd::narrow(wide.registers[2 * i], wide.registers[2 * i + 1]));
  }

  // Integer arithmetic on the bit patterns: f maps one register of Bits to another.
  template <class F>
  OMF_INLINE Lanes map_bits(F f) const {
    OMF_EACH_REGISTER(Lanes, simd::bit_cast<Values>(f(bits(i))));
  }

  // Times 2^n, in AVX-512 alone.
  OMF_INLINE Lanes scaled(const Lanes& n) const {
    OMF_EACH_REGISTER(Lanes, simd::scale(registers[i], n.registers[i]));
  }

#define OMF_ARITHMETIC(op)                                              \
  friend OMF_INLINE Lanes operator op(const Lanes& a, const Lanes& b) { \
    OMF_EACH_REGISTER(Lanes, a.registers[i] op b.registers[i]);         \
  }
  OMF_ARITHMETIC(+)
  OMF_ARITHMETIC(-)
  OMF_ARITHMETIC(*)
  OMF_ARITHMETIC(/)
#undef OMF_ARITHMETIC

#define OMF_COMPARISON(op, compare, left, right)                                   \
  friend OMF_INLINE Mask operator op(const Lanes& a, const Lanes& b) {             \
    OMF_EACH_REGISTER(Mask, simd::compare(left.registers[i], right.registers[i])); \
  }
  OMF_COMPARISON(<, less, a, b)
  OMF_COMPARISON(<=, at_most, a, b)
  OMF_COMPARISON(>, less, b, a)
  OMF_COMPARISON(>=, at_most, b, a)
  OMF_COMPARISON(==, equal, a, b)
#undef OMF_COMPARISON

  friend OMF_INLINE Lanes operator-(const Lanes& x) { OMF_EACH_REGISTER(Lanes, -x.registers[i]); }
  friend OMF_INLINE Lanes splat(const Lanes&, T value) { return value; }
  friend OMF_INLINE Lanes select(const Mask& m, const Lanes& a, const Lanes& b) {
    OMF_EACH_REGISTER(Lanes, simd::select(m.registers[i], a.registers[i], b.registers[i]));
  }
  friend OMF_INLINE Lanes fma(const Lanes& a, const Lanes& b, const Lanes& c) {
    OMF_EACH_REGISTER(Lanes, simd::fma(a.registers[i], b.registers[i], c.registers[i]));
  }
  friend OMF_INLINE Lanes min(const Lanes& x, const Lanes& y) {
    OMF_EACH_REGISTER(Lanes, simd::min(x.registers[i], y.registers[i]));
  }
  friend OMF_INLINE Lanes max(const Lanes& x, const Lanes& y) {
    OMF_EACH_REGISTER(Lanes, simd::max(x.registers[i], y.registers[i]));
  }
  friend OMF_INLINE Lanes sqrt(const Lanes& x) {
    OMF_EACH_REGISTER(Lanes, simd::sqrt(x.registers[i]));
  }
  friend OMF_INLINE Lanes round(const Lanes& x) {
    OMF_EACH_REGISTER(Lanes, simd::round(x.registers[i]));
  }
  friend OMF_INLINE Lanes floor(const Lanes& x) {
    const Lanes nearest = round(x);
    return select(nearest > x, nearest - 1, nearest);
  }
  friend OMF_INLINE Lanes abs(const Lanes& x) {
    OMF_EACH_REGISTER(Lanes, simd::bit_cast<Values>(x.bits(i) & ~kSignBit));
  }
  friend OMF_INLINE Lanes copysign(const Lanes& size, const Lanes& sign) {
    OMF_EACH_REGISTER(
        Lanes, simd::bit_cast<Values>((size.bits(i) & ~kSignBit) | (sign.bits(i) & kSignBit)));
  }
  // Rounded, not cut, so that the rest fits in half a significand too.
  friend OMF_INLINE Lanes high_half(const Lanes& x) {
    constexpr Word kUnit = Word{1} << (Limits<T>::kMantissaBits + 2) / 2;
    OMF_EACH_REGISTER(Lanes, simd::bit_cast<Values>((x.bits(i) + kUnit / 2) & ~(kUnit - 1)));
  }

 private:
  typedef T Unaligned __attribute__((vector_size(Bytes), aligned(sizeof(T))));
  static constexpr Word kSignBit = Word{1} << (8 * sizeof(T) - 1);

  OMF_INLINE Bits bits(int i) const { return simd::bit_cast<Bits>(registers[i]); }
};

template <class T, int K, int Bytes, int N>
OMF_INLINE Lanes<T, K, Bytes> polynomial(const Lanes<T, K, Bytes>& x, const T (&c)[N]) {
  Lanes<T, K, Bytes> sum = c[N - 1];
#pragma GCC unroll 64
  for (int i = N - 2; i >= 0; --i) sum = fma(sum, x, c[i]);
  return sum;
}

template <class T, int K, int Bytes, int M, int N>
OMF_INLINE Lanes<T, K, Bytes> rational(const Lanes<T, K, Bytes>& x, const T (&p)[M],
                                       const T (&q)[N]) {
  return polynomial(x, p) / polynomial(x, q);
}

}  // namespace omf

#undef OMF_EACH_REGISTER
