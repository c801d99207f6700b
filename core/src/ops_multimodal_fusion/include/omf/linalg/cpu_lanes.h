// The lanes of the CPU's solvers.
#pragma once

#include <algorithm>

#include "omf/cpu/lanes.h"

// For a solver's seldom steps, which then compile once. They take blocks by value, so that their
// caller's stay in registers.
#define OMF_SELDOM inline __attribute__((noinline))

namespace omf::linalg {

// No wider than AVX2's, even beside AVX-512. The width sets the order of a long column's sums, and
// so their bits. Twice the lanes also make a few matrices take up to 1.8 times as long, while on
// Zen 4 a large batch gains about a tenth.
template <class T, int K = 1>
using SolverLanes = Lanes<T, K, std::min(simd::kBytes, 32)>;

// The last bits of this number, plus a small whole one, are that whole one.
template <class T>
constexpr T kLastBitIsOne = 1 / Limits<T>::kEpsilon;

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> exponent_of(const Lanes<T, K, Bytes>& x) {
  using Word = typename Lanes<T, K, Bytes>::Word;
  const auto field = abs(x).map_bits([](auto bits) {
    return bits >> Limits<T>::kMantissaBits | simd::bit_cast<Word>(kLastBitIsOne<T>);
  });
  return field - (kLastBitIsOne<T> + Limits<T>::kExponentBias);
}

template <class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> two_to(const Lanes<T, K, Bytes>& exponent) {
  const auto field = exponent + (kLastBitIsOne<T> + Limits<T>::kExponentBias);
  return field.map_bits([](auto bits) { return bits << Limits<T>::kMantissaBits; });
}

}  // namespace omf::linalg
