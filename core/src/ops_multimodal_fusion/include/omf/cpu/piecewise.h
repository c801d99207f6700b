// Piecewise polynomials on the CPU's lanes. AVX-512 looks each coefficient up in registers. The
// other instruction sets load each lane's row and transpose. All then take the same steps.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "omf/cpu/lanes.h"
#include "omf/cpu/transpose.h"

namespace omf {
namespace detail {

// The coefficients by term or by piece. A piece's slot is the low bits of its centre's number, so
// that no lane can read outside the table.
template <class T, const auto& kPieces, bool kByTerm>
struct PieceTable {
  static_assert(kPieces.kCount <= 32);
  static constexpr int kSlots = kPieces.kCount <= 16 ? 16 : 32;
  static constexpr int kTerms = std::bit_ceil((kPieces.kTerms + 3u) / 4 * 4);

  alignas(64) T entries[kByTerm ? kTerms : kSlots][kByTerm ? kSlots : kTerms] = {};

  constexpr PieceTable() {
    using Word = typename simd::Register<T>::Word;
    for (int i = 0; i < kPieces.kCount; ++i) {
      const Word bits = __builtin_bit_cast(Word, kPieces.centres[i] + kPieces.shift);
      const int slot = (bits >> kPieces.dropped_bits) % kSlots;
      for (int term = 0; term < kPieces.kTerms; ++term) {
        (kByTerm ? entries[term][slot] : entries[slot][term]) = kPieces.coefficients[i][term];
      }
    }
  }
};

template <class T, const auto& kPieces, bool kByTerm>
constexpr PieceTable<T, kPieces, kByTerm> kPieceTable;

#if defined(__AVX512F__)
OMF_INLINE simd::F32 looked_up(const simd::F32 (&parts)[1], simd::U32 slot) {
  return _mm512_maskz_permutexvar_ps(0xffff, __m512i(slot), parts[0]);
}
OMF_INLINE simd::F32 looked_up(const simd::F32 (&parts)[2], simd::U32 slot) {
  return _mm512_permutex2var_ps(parts[0], __m512i(slot), parts[1]);
}
OMF_INLINE simd::F64 looked_up(const simd::F64 (&parts)[2], simd::U64 slot) {
  return _mm512_permutex2var_pd(parts[0], __m512i(slot), parts[1]);
}
// The first look-up leaves the slots of the other lanes in place for the second.
OMF_INLINE simd::F64 looked_up(const simd::F64 (&parts)[4], simd::U64 slot) {
  const __mmask8 upper = _mm512_test_epi64_mask(__m512i(slot), _mm512_set1_epi64(16));
  const __mmask8 lower = _mm512_testn_epi64_mask(__m512i(slot), _mm512_set1_epi64(16));
  const __m512d half = _mm512_mask2_permutex2var_pd(parts[0], __m512i(slot), lower, parts[1]);
  return _mm512_mask2_permutex2var_pd(parts[2], __m512i(half), upper, parts[3]);
}

template <const auto& kPieces, class T, int K>
OMF_INLINE Lanes<T, K, 64> in_pieces(const Lanes<T, K, 64>& rounded, const Lanes<T, K, 64>& t) {
  using V = Lanes<T, K, 64>;
  constexpr auto& kEntries = kPieceTable<T, kPieces, true>.entries;
  constexpr int kParts = sizeof(kEntries[0]) / 64;
  V sum = 0;
#pragma GCC unroll 32
  for (int term = kPieces.kTerms - 1; term >= 0; --term) {
    typename V::Values parts[kParts];
#pragma GCC unroll 4
    for (int i = 0; i < kParts; ++i) {
      std::memcpy(&parts[i], kEntries[term] + i * V::kPerRegister, 64);
      asm volatile("" : "+v"(parts[i]));  // or GCC loads it again for each register
    }
    const V coefficient =
        rounded.map_bits([&](auto b) { return looked_up(parts, b >> kPieces.dropped_bits); });
    sum = term == kPieces.kTerms - 1 ? coefficient : fma(sum, t, coefficient);
  }
  return sum;
}
#endif

template <const auto& kPieces, class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> in_pieces(const Lanes<T, K, Bytes>& rounded,
                                        const Lanes<T, K, Bytes>& t) {
  using V = Lanes<T, K, Bytes>;
  using Table = PieceTable<T, kPieces, false>;
  constexpr int kSide = 16 / sizeof(T);  // of the squares that are transposed
  constexpr int kRowBytes = Table::kTerms * sizeof(T);
  constexpr int kShift = kPieces.dropped_bits - std::countr_zero(unsigned{kRowBytes});
  constexpr int kHigh = V::kPerRegister - kSide;  // the first lane of a register's upper half
  const auto* table = reinterpret_cast<const char*>(kPieceTable<T, kPieces, false>.entries);
  alignas(Bytes) typename V::Word offsets[K][V::kPerRegister];
#pragma GCC unroll 8
  for (int i = 0; i < K; ++i) {
    const auto bits = simd::bit_cast<typename V::Bits>(rounded.registers[i]);
    const auto offset =
        (bits >> std::max(kShift, 0) << std::max(-kShift, 0)) & (Table::kSlots - 1) * kRowBytes;
    std::memcpy(offsets[i], &offset, Bytes);
  }
  asm("" : "+m"(offsets));  // or GCC extracts each lane with a shuffle

  V sum = 0;
#pragma GCC unroll 8
  for (int i = 0; i < K; ++i) {
#pragma GCC unroll 16
    for (int first = (kPieces.kTerms - 1) / kSide * kSide; first >= 0; first -= kSide) {
      const auto row = [&](int lane) {
        return reinterpret_cast<const T*>(table + offsets[i][lane]) + first;
      };
      typename V::Values terms[kSide];
#pragma GCC unroll 4
      for (int j = 0; j < kSide; ++j) {
        terms[j] = simd::load_halves<typename V::Values>(row(j), row(j + kHigh));
      }
      simd::transpose<kSide>(terms);
#pragma GCC unroll 4
      for (int j = kSide - 1; j >= 0; --j) {
        auto& own = sum.registers[i];
        if (first + j == kPieces.kTerms - 1) own = terms[j];
        if (first + j < kPieces.kTerms - 1) own = simd::fma(own, t.registers[i], terms[j]);
      }
    }
  }
  return sum;
}

}  // namespace detail

template <const auto& kPieces, class T, int K, int Bytes>
OMF_INLINE Lanes<T, K, Bytes> piecewise(const Lanes<T, K, Bytes>& x) {
  using V = Lanes<T, K, Bytes>;
  [[maybe_unused]] constexpr auto kUnit = typename V::Word{1} << kPieces.dropped_bits;
  const V shifted = kPieces.shift == 0 ? x : x + kPieces.shift;
  const V rounded = shifted.map_bits([](auto b) { return (b + kUnit / 2) & ~(kUnit - 1); });
  return detail::in_pieces<kPieces>(rounded, x - (rounded - kPieces.shift));
}

}  // namespace omf
