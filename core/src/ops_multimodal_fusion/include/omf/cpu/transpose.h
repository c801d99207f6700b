// Transposes within each 16 bytes of a few registers, where shuffles are quickest.
#pragma once

#include <cstring>
#include <utility>

#include "omf/cpu/simd.h"

namespace omf::simd {

// In each 16 bytes: the first halves of a and b in turn, and the second halves.
#if defined(__AVX512F__)
OMF_INLINE auto interleaved(F32 a, F32 b) {
  return std::pair<F32, F32>(_mm512_maskz_unpacklo_ps(0xffff, a, b),
                             _mm512_maskz_unpackhi_ps(0xffff, a, b));
}
OMF_INLINE auto interleaved(F64 a, F64 b) {
  return std::pair<F64, F64>(_mm512_maskz_unpacklo_pd(0xff, a, b),
                             _mm512_maskz_unpackhi_pd(0xff, a, b));
}
#endif
#if defined(__AVX2__)
OMF_INLINE auto interleaved(F32x8 a, F32x8 b) {
  return std::pair<F32x8, F32x8>(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(F64x4 a, F64x4 b) {
  return std::pair<F64x4, F64x4>(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
}
#elif defined(__x86_64__)
OMF_INLINE auto interleaved(F32 a, F32 b) {
  return std::pair<F32, F32>(_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(F64 a, F64 b) {
  return std::pair<F64, F64>(_mm_unpacklo_pd(a, b), _mm_unpackhi_pd(a, b));
}
#else
OMF_INLINE auto interleaved(F32 a, F32 b) {
  return std::pair<F32, F32>(vzip1q_f32(a, b), vzip2q_f32(a, b));
}
OMF_INLINE auto interleaved(F64 a, F64 b) {
  return std::pair<F64, F64>(vzip1q_f64(a, b), vzip2q_f64(a, b));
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
  return bit_cast<R>(_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(high),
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
                       bit_cast<__m256i>(values));
#else
  std::memcpy(low, &values, sizeof values);
#endif
}

}  // namespace omf::simd
