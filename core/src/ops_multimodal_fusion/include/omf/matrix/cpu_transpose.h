// Transposes in registers, between one matrix in each row and one in each lane.
#pragma once

#include <type_traits>
#include <utility>

#include "omf/cpu/masked.h"
#include "omf/cpu/transpose.h"

namespace omf::matrix::detail {

using simd::load_halves;
using simd::store_halves;
using simd::transpose;

#if defined(__AVX512F__)

// Element e of the first or second result of one step of a transposition: the two registers change
// the places whose bit `span` differs from their own.
constexpr int source_of(int e, int span, int lanes, bool is_second) {
  if (is_second) return e & span ? lanes + e : e + span;
  return e & span ? lanes + e - span : e;
}

// Transposes the square of kSide by kSide that lies in each kSide elements of the registers.
template <int kSide, int kSpan = kSide / 2, class R>
OMF_INLINE void transpose_wide(R (&rows)[kSide]) {
  constexpr int kLanes = sizeof(R) / sizeof(rows[0][0]);
  using Index = typename simd::Register<std::remove_cvref_t<decltype(rows[0][0])>>::Bits;
  const auto shuffled = []<int... kLane>(R a, R b, auto is_second,
                                         std::integer_sequence<int, kLane...>) {
    const Index index{source_of(kLane, kSpan, kLanes, is_second)...};
    if constexpr (kLanes == 16) return R(_mm512_permutex2var_ps(a, __m512i(index), b));
    if constexpr (kLanes == 8) return R(_mm512_permutex2var_pd(a, __m512i(index), b));
  };
#pragma GCC unroll 16
  for (int i = 0; i < kSide; ++i) {
    if (i & kSpan) continue;
    const R a = rows[i], b = rows[i + kSpan];
    rows[i] = shuffled(a, b, std::false_type(), std::make_integer_sequence<int, kLanes>());
    rows[i + kSpan] = shuffled(a, b, std::true_type(), std::make_integer_sequence<int, kLanes>());
  }
  constexpr int kNear = kLanes / 4;  // within 16 bytes there are quicker shuffles
  if constexpr (kSpan > kNear) {
    transpose_wide<kSide, kSpan / 2>(rows);
  } else {
#pragma GCC unroll 4
    for (int i = 0; i < kSide; i += kNear) transpose<kNear>(rows + i);
  }
}

// The first `words` 32-bit words at `low`, and with kHalves those at `high` in the upper half.
template <bool kHalves, class R>
OMF_INLINE R load_words(const void* low, const void* high, int words) {
  const uint32_t mask = (1u << words) - 1;
  const auto *lower = static_cast<const float*>(low), *upper = static_cast<const float*>(high);
  if (!kHalves) return simd::bit_cast<R>(simd::load_masked(lower, mask));
  const __m512 first = _mm512_castps256_ps512(simd::load_half_masked(lower, mask));
  return simd::bit_cast<R>(
      _mm512_maskz_insertf32x8(0xffff, first, simd::load_half_masked(upper, mask), 1));
}

template <bool kHalves, class R>
OMF_INLINE void store_words(R values, void* low, void* high, int words) {
  const uint32_t mask = (1u << words) - 1;
  const auto all = simd::bit_cast<simd::F32>(values);
  if (!kHalves) return simd::store_masked(static_cast<float*>(low), mask, all);
  __m256 lower = _mm512_maskz_extractf32x8_ps(0xff, all, 0);
  __m256 upper = _mm512_maskz_extractf32x8_ps(0xff, all, 1);
  // Or GCC extracts straight to memory, which faults at an unmapped page even under the mask.
  asm("" : "+v"(lower), "+v"(upper));
  simd::store_half_masked(static_cast<float*>(low), mask, lower);
  simd::store_half_masked(static_cast<float*>(high), mask, upper);
}

#endif

}  // namespace omf::matrix::detail
