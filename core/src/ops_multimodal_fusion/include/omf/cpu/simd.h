// One native register, and the few operations that the compiler's vector extension lacks.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "The CPU kernels support x86-64 and aarch64."
#endif

#include "omf/portable.h"

namespace omf::simd {

#if defined(__AVX2__)
constexpr int kBytes = 32;
#else
constexpr int kBytes = 16;
#endif

using F32 = float __attribute__((vector_size(kBytes)));
using F64 = double __attribute__((vector_size(kBytes)));
using U32 = uint32_t __attribute__((vector_size(kBytes)));
using U64 = uint64_t __attribute__((vector_size(kBytes)));
using I32 = int32_t __attribute__((vector_size(kBytes)));
using U16 = uint16_t __attribute__((vector_size(kBytes / 2)));  // as many lanes as F32

template <class T>
struct Register;
template <>
struct Register<float> {
  using Values = F32;
  using Bits = U32;
  using Word = uint32_t;
};
template <>
struct Register<double> {
  using Values = F64;
  using Bits = U64;
  using Word = uint64_t;
};

template <class To, class From>
OMF_INLINE To bit_cast(From from) {
  return __builtin_bit_cast(To, from);
}

// min and max return their first argument's NaN.
#if defined(__AVX2__)

constexpr bool kFused = true;
OMF_INLINE F32 fma(F32 a, F32 b, F32 c) { return _mm256_fmadd_ps(a, b, c); }
OMF_INLINE F64 fma(F64 a, F64 b, F64 c) { return _mm256_fmadd_pd(a, b, c); }
OMF_INLINE F32 sqrt(F32 x) { return _mm256_sqrt_ps(x); }
OMF_INLINE F64 sqrt(F64 x) { return _mm256_sqrt_pd(x); }
OMF_INLINE F32 min(F32 x, F32 y) { return _mm256_min_ps(y, x); }
OMF_INLINE F64 min(F64 x, F64 y) { return _mm256_min_pd(y, x); }
OMF_INLINE F32 max(F32 x, F32 y) { return _mm256_max_ps(y, x); }
OMF_INLINE F64 max(F64 x, F64 y) { return _mm256_max_pd(y, x); }
OMF_INLINE F32 round(F32 x) { return _mm256_round_ps(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F64 round(F64 x) { return _mm256_round_pd(x, _MM_FROUND_NO_EXC); }
OMF_INLINE F32 select(U32 m, F32 a, F32 b) { return _mm256_blendv_ps(b, a, bit_cast<F32>(m)); }
OMF_INLINE F64 select(U64 m, F64 a, F64 b) { return _mm256_blendv_pd(b, a, bit_cast<F64>(m)); }
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return _mm256_movemask_ps(bit_cast<F32>(m)) != 0;
}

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
template <class Bits, class R>
OMF_INLINE R select(Bits m, R a, R b) {
  return bit_cast<R>((m & bit_cast<Bits>(a)) | (~m & bit_cast<Bits>(b)));
}
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return _mm_movemask_ps(bit_cast<F32>(m)) != 0;
}
// SSE2 cannot round: adding and removing 1 / epsilon does, and larger values are whole already.
template <class T, class R>
OMF_INLINE R round_by_adding(R x) {
  using Bits = typename Register<T>::Bits;
  constexpr T kWhole = 1 / Limits<T>::kEpsilon;
  const Bits sign = bit_cast<Bits>(x) & bit_cast<Bits>(-R{});
  const R size = bit_cast<R>(bit_cast<Bits>(x) ^ sign);
  const R rounded = bit_cast<R>(bit_cast<Bits>((size + kWhole) - kWhole) | sign);
  return select(bit_cast<Bits>(size < kWhole), rounded, x);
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
template <class Bits>
OMF_INLINE bool any(Bits m) {
  return vmaxvq_u32(bit_cast<U32>(m)) != 0;
}

#endif

}  // namespace omf::simd
