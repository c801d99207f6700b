// AVX-512's moves of only those lanes whose bit is set in a mask. Higher bits are ignored.
#pragma once

#include "omf/cpu/simd.h"

#if defined(__AVX512F__)
namespace omf::simd {

// AddressSanitizer is blind to masked moves, so under it each such lane is also read plainly.
template <int kBytesMoved, class T>
OMF_INLINE void show_to_sanitizer([[maybe_unused]] const T* first, [[maybe_unused]] uint32_t mask) {
#if defined(__SANITIZE_ADDRESS__)
  for (int lane = 0; lane < kBytesMoved / int(sizeof(T)); ++lane) {
    if (mask >> lane & 1) static_cast<void>(static_cast<const volatile T*>(first)[lane]);
  }
#endif
}

OMF_INLINE F32 load_masked(const float* from, uint32_t mask) {
  show_to_sanitizer<64>(from, mask);
  return _mm512_maskz_loadu_ps(__mmask16(mask), from);
}
OMF_INLINE F64 load_masked(const double* from, uint32_t mask) {
  show_to_sanitizer<64>(from, mask);
  return _mm512_maskz_loadu_pd(__mmask8(mask), from);
}
OMF_INLINE __m256 load_half_masked(const float* from, uint32_t mask) {
  show_to_sanitizer<32>(from, mask);
  return _mm256_maskz_loadu_ps(__mmask8(mask), from);
}

OMF_INLINE void store_masked(float* to, uint32_t mask, F32 x) {
  show_to_sanitizer<64>(to, mask);
  _mm512_mask_storeu_ps(to, __mmask16(mask), x);
}
OMF_INLINE void store_masked(double* to, uint32_t mask, F64 x) {
  show_to_sanitizer<64>(to, mask);
  _mm512_mask_storeu_pd(to, __mmask8(mask), x);
}
OMF_INLINE void store_half_masked(float* to, uint32_t mask, __m256 x) {
  show_to_sanitizer<32>(to, mask);
  _mm256_mask_storeu_ps(to, __mmask8(mask), x);
}

}  // namespace omf::simd
#endif
