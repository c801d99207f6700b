// Transposes in registers, between one matrix in each row and one in each lane.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "omf/cpu/simd.h"

namespace omf::matrix::detail {

// In each 16 bytes: the first halves of a and b in turn, and the second halves.
#if defined(__AVX512F__)
OMF_INLINE auto interleaved(simd::F32 a, simd::F32 b) {
  return std::pair<simd::F32, simd::F32>(_mm512_maskz_unpacklo_ps(0xffff, a, b),
                                         _mm512_maskz_unpackhi_ps(0xffff, a, b));
}
OMF_INLINE auto interleaved(simd::F64 a, simd::F64 b) {
  return std::pair<simd::F64, simd::F64>(_mm512_maskz_unpacklo_pd(0xff, a, b),
                                         _mm512_maskz_unpackhi_pd(0xff, a, b));
}
#endif
#if defined(__AVX2__)
OMF_INLINE auto interleaved(simd::F32x8 a, simd::F32x8 b) {
  return std::pair<simd::F32x8, simd::F32x8>(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(simd::F64x4 a, simd::F64x4 b) {
  return std::pair<simd::F64x4, simd::F64x4>(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
}
#elif defined(__x86_64__)
OMF_INLINE auto interleaved(simd::F32 a, simd::F32 b) {
  return std::pair<simd::F32, simd::F32>(_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(simd::F64 a, simd::F64 b) {
  return std::pair<simd::F64, simd::F64>(_mm_unpacklo_pd(a, b), _mm_unpackhi_pd(a, b));
}
#else
OMF_INLINE auto interleaved(simd::F32 a, simd::F32 b) {
  return std::pair<simd::F32, simd::F32>(vzip1q_f32(a, b), vzip2q_f32(a, b));
}
OMF_INLINE auto interleaved(simd::F64 a, simd::F64 b) {
  return std::pair<simd::F64, simd::F64>(vzip1q_f64(a, b), vzip2q_f64(a, b));
}
#endif

// Transposes the square in each 16 bytes of the registers.
template <int kSide, class R>
OMF_INLINE void transpose(R* rows) {
  if constexpr (kSide == 2) {
    const auto [first, second] = interleaved(rows[0], rows[1]);
    rows[0] = first, rows[1] = second;
  } else {
    const auto even = interleaved(rows[0], rows[2]), odd = interleaved(rows[1], rows[3]);
    const auto low = interleaved(even.first, odd.first),
               high = interleaved(even.second, odd.second);
    rows[0] = low.first, rows[1] = low.second, rows[2] = high.first, rows[3] = high.second;
  }
}

// A register from 16 bytes at `low` and, if it has room for more, 16 at `high`; and back.
template <class R, class T>
OMF_INLINE R load_halves(const T* low, [[maybe_unused]] const T* high) {
#if defined(__AVX2__)
  return simd::bit_cast<R>(_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(high),
                                               reinterpret_cast<const __m128i_u*>(low)));
#else
  R result;
  std::memcpy(&result, low, sizeof result);
  return result;
#endif
}

template <class R, class T>
OMF_INLINE void store_halves(R values, T* low, [[maybe_unused]] T* high) {
#if defined(__AVX2__)
  _mm256_storeu2_m128i(reinterpret_cast<__m128i_u*>(high), reinterpret_cast<__m128i_u*>(low),
                       simd::bit_cast<__m256i>(values));
#else
  std::memcpy(low, &values, sizeof values);
#endif
}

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
OMF_INLINE R load_masked(const void* low, const void* high, int words) {
  const auto mask = __mmask16((1u << words) - 1);
  if (!kHalves) return simd::bit_cast<R>(_mm512_maskz_loadu_ps(mask, low));
  const __m512 first = _mm512_castps256_ps512(_mm256_maskz_loadu_ps(__mmask8(mask), low));
  return simd::bit_cast<R>(
      _mm512_maskz_insertf32x8(0xffff, first, _mm256_maskz_loadu_ps(__mmask8(mask), high), 1));
}

template <bool kHalves, class R>
OMF_INLINE void store_masked(R values, void* low, void* high, int words) {
  const auto mask = __mmask16((1u << words) - 1);
  const auto all = simd::bit_cast<simd::F32>(values);
  if (!kHalves) return _mm512_mask_storeu_ps(low, mask, all);
  __m256 lower = _mm512_maskz_extractf32x8_ps(0xff, all, 0);
  __m256 upper = _mm512_maskz_extractf32x8_ps(0xff, all, 1);
  // Or GCC extracts straight to memory, which faults at an unmapped page even under the mask.
  asm("" : "+v"(lower), "+v"(upper));
  _mm256_mask_storeu_ps(low, __mmask8(mask), lower);
  _mm256_mask_storeu_ps(high, __mmask8(mask), upper);
}

#endif

}  // namespace omf::matrix::detail
