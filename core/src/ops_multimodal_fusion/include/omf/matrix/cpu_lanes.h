// The lanes of the CPU's solvers.
#pragma once

#include <algorithm>

#include "omf/cpu/lanes.h"

// Marks a step that a solver seldom takes, so that it is compiled once. Pass it blocks by value:
// the caller's copies can then stay in registers.
#define OMF_SELDOM inline __attribute__((noinline))

namespace omf::matrix {

// The machine's widest registers, for batches that fill them.
template <class T, int K = 1>
using BatchLanes = Lanes<T, K>;

// At most 32 bytes: for a few matrices or large ones, and so that AVX-512 sums down a long column
// in AVX2's order and gives the same bits.
template <class T, int K = 1>
using SolverLanes = Lanes<T, K, std::min(simd::kBytes, 32)>;

template <class V>
OMF_INLINE typename V::Scalar lane_of(const V& x, unsigned lane) {
  return x.registers[lane / V::kPerRegister][lane % V::kPerRegister];
}

// Add a small whole number to this, and the low bits of the sum hold that number.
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

}  // namespace omf::matrix
