// One native register, and the few operations that the compiler's vector extension lacks.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "The CPU kernels support x86-64 and aarch64."
#endif

#include "omf/portable.h"

namespace omf::simd {

#if defined(__AVX512F__)
constexpr int kBytes = 64;
#elif defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

using F32 = float __attribute__((vector_size(kBytes)));
using F64 = double __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using U64 = uint64_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes / 2)));  // as many lanes as F32

// Beside AVX-512, a kernel may also ask for AVX2's 32 bytes.
template <class T, int Bytes = kBytes>
struct Register {
  using Word = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  typedef T Values __attribute__((vector_size(Bytes)));
  typedef Word Bits __attribute__((vector_size(Bytes)));
};

// What comparing registers gives: a word for each lane or, in AVX-512, a bit.
template <class T, int Bytes>
struct Comparison {
  using Mask = typename Register<T, Bytes>::Bits;
};
template <class T>
struct Comparison<T, 64> {
  using Mask = std::conditional_t<sizeof(T) == 4, uint16_t, uint8_t>;
};

template <class To, class From>
OMF_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

template <class R>
using MaskOf = typename Comparison<std::remove_cvref_t<decltype(R{}[0])>, sizeof(R)>::Mask;

template <class R>
OMF_INLINE MaskOf<R> less(R a, R b) {
  return bit_cast<MaskOf<R>>(a < b);
}
template <class R>
OMF_INLINE MaskOf<R> at_most(R a, R b) {
  return bit_cast<MaskOf<R>>(a <= b);
}
template <class R>
OMF_INLINE MaskOf<R> equal(R a, R b) {
  return bit_cast<MaskOf<R>>(a == b);
}

// x 2^n. Only AVX-512 has it.
template <class R>
R scale(R x, R n) = delete;

// The entries that the lanes' three lowest bits number. Registers of 16 bytes lack it.
template <class T, class Bits>
void one_of_eight(const T (&entries)[8], Bits index) = delete;

// min and max return their first argument's NaN.
#if defined(__AVX2__)

using F32x8 = Register<float, 32>::Values;
using F64x4 = Register<double, 32>::Values;
using U32x8 = Register<float, 32>::Bits;
using U64x4 = Register<double, 32>::Bits;

constexpr bool kFused = true;
OMF_INLINE F32x8 fma(F32x8 a, F32x8 b, F32x8 c) { return _mm256_fmadd_ps(a, b, c); }
OMF_INLINE F64x4 fma(F64x4 a, F64x4 b, F64x4 c) { return _mm256_fmadd_pd(a, b, c); }
OMF_INLINE F32x8 sqrt(F32x8 x) { return _mm256_sqrt_ps(x); }
OMF_INLINE F64x4 sqrt(F64x4 x) { return _mm256_sqrt_pd(x); }
OMF_INLINE F32x8 min(F32x8 x, F32x8 y) { return _mm256_min_ps(y, x); }
OMF_INLINE F64x4 min(F64x4 x, F64x4 y) { return _mm256_min_pd(y, x); }
OMF_INLINE F32x8 max(F32x8 x, F32x8 y) { return _mm256_max_ps(y, x); }
OMF_INLINE F64x4 max(F64x4 x, F64x4 y) { return _mm256_max_pd(y, x); }
OMF_INLINE F32x8 round(F32x8 x) { return _mm256_round_ps(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F64x4 round(F64x4 x) { return _mm256_round_pd(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F32x8 select(U32x8 m, F32x8 a, F32x8 b) {
  return _mm256_blendv_ps(b, a, bit_cast<F32x8>(m));
}
OMF_INLINE F64x4 select(U64x4 m, F64x4 a, F64x4 b) {
  return _mm256_blendv_pd(b, a, bit_cast<F64x4>(m));
}
OMF_INLINE F64x4 widen_low(F32x8 x) { return _mm256_cvtps_pd(_mm256_castps256_ps128(x)); }
OMF_INLINE F64x4 widen_high(F32x8 x) { return _mm256_cvtps_pd(_mm256_extractf128_ps(x, 1)); }
OMF_INLINE F32x8 narrow(F64x4 low, F64x4 high) {
  return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
OMF_INLINE F32x8 one_of_eight(const float (&entries)[8], U32x8 index) {
  return _mm256_permutevar8x32_ps(_mm256_loadu_ps(entries), __m256i(index));
}
OMF_INLINE F64x4 one_of_eight(const double (&entries)[8], U64x4 index) {
  U32x8 words[2];  // the entries' lower and upper halves
  for (int i = 0; i < 16; ++i)
    words[i / 8][i % 8] = bit_cast<uint64_t>(entries[i % 8]) >> i / 8 * 32;
  const __m256i low = _mm256_permutevar8x32_epi32(__m256i(words[0]), __m256i(index));
  const __m256i high = _mm256_permutevar8x32_epi32(__m256i(words[1]), __m256i(index << 32));
  return bit_cast<F64x4>(_mm256_blend_epi32(low, high, 0xaa));
}
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return _mm256_movemask_ps(bit_cast<F32x8>(m)) != 0;
}

#if defined(__AVX512F__)
// GCC 12 takes the unused operand inside its own unmasked intrinsics for a mistake.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
OMF_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm512_fmadd_ps(a, b, c); }
OMF_INLINE F64 fma(F64 a, F64 b, F64 c) { return _mm512_fmadd_pd(a, b, c); }
OMF_INLINE F32 sqrt(F32 x) { return _mm512_sqrt_ps(x); }
OMF_INLINE F64 sqrt(F64 x) { return _mm512_sqrt_pd(x); }
OMF_INLINE F32 min(F32 x, F32 y) { return _mm512_min_ps(y, x); }
OMF_INLINE F64 min(F64 x, F64 y) { return _mm512_min_pd(y, x); }
OMF_INLINE F32 max(F32 x, F32 y) { return _mm512_max_ps(y, x); }
OMF_INLINE F64 max(F64 x, F64 y) { return _mm512_max_pd(y, x); }
OMF_INLINE F32 round(F32 x) { return _mm512_roundscale_ps(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F64 round(F64 x) { return _mm512_roundscale_pd(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F32 scale(F32 x, F32 n) { return _mm512_scalef_ps(x, n); }
OMF_INLINE F64 scale(F64 x, F64 n) { return _mm512_scalef_pd(x, n); }
OMF_INLINE F32 one_of_eight(const float (&entries)[8], U32 index) {
  return _mm512_permutexvar_ps(__m512i(index), _mm512_broadcast_f32x8(_mm256_loadu_ps(entries)));
}
OMF_INLINE F64 one_of_eight(const double (&entries)[8], U64 index) {
  return _mm512_permutexvar_pd(__m512i(index), _mm512_loadu_pd(entries));
}
OMF_INLINE __mmask16 less(F32 a, F32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
OMF_INLINE __mmask8 less(F64 a, F64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ); }
OMF_INLINE __mmask16 at_most(F32 a, F32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ); }
OMF_INLINE __mmask8 at_most(F64 a, F64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ); }
OMF_INLINE __mmask16 equal(F32 a, F32 b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
OMF_INLINE __mmask8 equal(F64 a, F64 b) { return _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ); }
OMF_INLINE F32 select(__mmask16 m, F32 a, F32 b) { return _mm512_mask_blend_ps(m, b, a); }
OMF_INLINE F64 select(__mmask8 m, F64 a, F64 b) { return _mm512_mask_blend_pd(m, b, a); }
OMF_INLINE F64 widen_low(F32 x) { return _mm512_cvtps_pd(_mm512_castps512_ps256(x)); }
OMF_INLINE F64 widen_high(F32 x) { return _mm512_cvtps_pd(_mm512_extractf32x8_ps(x, 1)); }
OMF_INLINE F32 narrow(F64 low, F64 high) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high), 1);
}
OMF_INLINE bool any(__mmask16 m) { return m != 0; }
OMF_INLINE bool any(__mmask8 m) { return m != 0; }
#pragma GCC diagnostic pop
#endif

#elif defined(__x86_64__)

constexpr bool kFused = false;
template <class R>
OMF_INLINE R fma(R a, R b, R c) {
  return a * b + c;
}
OMF_INLINE F32 sqrt(F32 x) { return _mm_sqrt_ps(x); }
OMF_INLINE F64 sqrt(F64 x) { return _mm_sqrt_pd(x); }
OMF_INLINE F32 min(F32 x, F32 y) { return _mm_min_ps(y, x); }
OMF_INLINE F64 min(F64 x, F64 y) { return _mm_min_pd(y, x); }
OMF_INLINE F32 max(F32 x, F32 y) { return _mm_max_ps(y, x); }
OMF_INLINE F64 max(F64 x, F64 y) { return _mm_max_pd(y, x); }
OMF_INLINE F64 widen_low(F32 x) { return _mm_cvtps_pd(x); }
OMF_INLINE F64 widen_high(F32 x) { return _mm_cvtps_pd(_mm_movehl_ps(x, x)); }
OMF_INLINE F32 narrow(F64 low, F64 high) {
  return _mm_movelh_ps(_mm_cvtpd_ps(low), _mm_cvtpd_ps(high));
}
template <class Bits, class R>
OMF_INLINE R select(Bits m, R a, R b) {
  return bit_cast<R>((m & bit_cast<Bits>(a)) | (~m & bit_cast<Bits>(b)));
}
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return _mm_movemask_ps(bit_cast<F32>(m)) != 0;
}
// SSE2 cannot round: adding and removing 1 / epsilon does, and larger values are integers already.
template <class T, class R>
OMF_INLINE R round_by_adding(R x) {
  using Bits = typename Register<T>::Bits;
  constexpr T kNoFraction = 1 / Limits<T>::kEpsilon;
  const Bits sign = bit_cast<Bits>(x) & bit_cast<Bits>(-R{});
  const R size = bit_cast<R>(bit_cast<Bits>(x) ^ sign);
  const R rounded = bit_cast<R>(bit_cast<Bits>((size + kNoFraction) - kNoFraction) | sign);
  return select(bit_cast<Bits>(size < kNoFraction), rounded, x);
}
OMF_INLINE F32 round(F32 x) { return round_by_adding<float>(x); }
OMF_INLINE F64 round(F64 x) { return round_by_adding<double>(x); }

#else

constexpr bool kFused = true;
OMF_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
OMF_INLINE F64 fma(F64 a, F64 b, F64 c) { return vfmaq_f64(c, a, b); }
OMF_INLINE F32 sqrt(F32 x) { return vsqrtq_f32(x); }
OMF_INLINE F64 sqrt(F64 x) { return vsqrtq_f64(x); }
OMF_INLINE F32 min(F32 x, F32 y) { return vminq_f32(x, y); }
OMF_INLINE F64 min(F64 x, F64 y) { return vminq_f64(x, y); }
OMF_INLINE F32 max(F32 x, F32 y) { return vmaxq_f32(x, y); }
OMF_INLINE F64 max(F64 x, F64 y) { return vmaxq_f64(x, y); }
OMF_INLINE F32 round(F32 x) { return vrndnq_f32(x); }
OMF_INLINE F64 round(F64 x) { return vrndnq_f64(x); }
OMF_INLINE F32 select(U32 m, F32 a, F32 b) { return vbslq_f32(m, a, b); }
OMF_INLINE F64 select(U64 m, F64 a, F64 b) { return vbslq_f64(m, a, b); }
OMF_INLINE F64 widen_low(F32 x) { return vcvt_f64_f32(vget_low_f32(x)); }
OMF_INLINE F64 widen_high(F32 x) { return vcvt_high_f64_f32(x); }
OMF_INLINE F32 narrow(F64 low, F64 high) { return vcvt_high_f32_f64(vcvt_f32_f64(low), high); }
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return vmaxvq_u32(bit_cast<U32>(m)) != 0;
}

#endif

}  // namespace omf::simd
