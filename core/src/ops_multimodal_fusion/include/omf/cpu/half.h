// float16 and bfloat16 to and from float32, a register at a time, rounding to nearest even.
#pragma once

#include "omf/cpu/simd.h"

namespace omf::simd {

#if defined(__AVX2__)
OMF_INLINE U32 extend(U16 x) { return bit_cast<U32>(_mm256_cvtepu16_epi32(bit_cast<__m128i>(x))); }
OMF_INLINE U16 shorten(U32 x) {
  const auto all = bit_cast<__m256i>(x);
  return bit_cast<U16>(
      _mm_packus_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1)));
}
#else
OMF_INLINE U32 extend(U16 x) { return __builtin_convertvector(x, U32); }
OMF_INLINE U16 shorten(U32 x) { return __builtin_convertvector(x, U16); }
#endif

struct BFloat16 {
  static OMF_INLINE F32 widen(U16 x) { return bit_cast<F32>(extend(x) << 16); }
  static OMF_INLINE U16 narrow(F32 x) {
    const U32 bits = bit_cast<U32>(x);
    const U32 rounded = bits + 0x7fff + ((bits >> 16) & 1);
    return shorten((rounded | bit_cast<U32>(x != x)) >> 16);  // all ones is a NaN
  }
};

struct Float16 {
#if defined(__AVX2__)
  static OMF_INLINE F32 widen(U16 x) { return _mm256_cvtph_ps(bit_cast<__m128i>(x)); }
  static OMF_INLINE U16 narrow(F32 x) {
    return bit_cast<U16>(_mm256_cvtps_ph(x, _MM_FROUND_NO_EXC));
  }
#elif defined(__aarch64__)
  static OMF_INLINE F32 widen(U16 x) { return vcvt_f32_f16(bit_cast<float16x4_t>(x)); }
  static OMF_INLINE U16 narrow(F32 x) { return bit_cast<U16>(vcvt_f16_f32(x)); }
#else
  // The exponent biases differ by 112. At 0.5 a float's step is float16's subnormal step, 2^-24,
  // so adding or subtracting 0.5 converts subnormals.
  static constexpr uint32_t kRebias = 112u << 23;
  static constexpr uint32_t kHalfBits = 0x3f000000;

  static OMF_INLINE F32 widen(U16 x) {
    const U32 size = extend(x) & 0x7fff;
    const U32 normal = (size << 13) + kRebias + (bit_cast<U32>(size >= 0x7c00) & kRebias);
    const U32 subnormal = bit_cast<U32>(bit_cast<F32>(size | kHalfBits) - 0.5f);
    return bit_cast<F32>((size < 0x400 ? subnormal : normal) | (extend(x) & 0x8000) << 16);
  }
  static OMF_INLINE U16 narrow(F32 x) {
    const F32 size = min(bit_cast<F32>(bit_cast<U32>(x) & 0x7fffffff), F32{} + 65536.0f);
    const U32 bits = bit_cast<U32>(size);
    const U32 normal = (bits - kRebias + 0xfff + ((bits >> 13) & 1)) >> 13;
    const U32 subnormal = bit_cast<U32>(size + 0.5f) - kHalfBits;
    const U32 number = size < 0x1p-14f ? subnormal : normal;
    return shorten((x != x ? U32{} + 0x7e00 : number) | (bit_cast<U32>(x) >> 16 & 0x8000));
  }
#endif
};

// `count` is a whole number of registers.
template <class Half>
OMF_INLINE void widen(const uint16_t* from, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += sizeof(F32) / sizeof(float)) {
    U16 packed;
    std::memcpy(&packed, from + i, sizeof packed);
    const F32 values = Half::widen(packed);
    std::memcpy(to + i, &values, sizeof values);
  }
}

template <class Half>
OMF_INLINE void narrow(const float* from, uint16_t* to, int64_t count) {
  for (int64_t i = 0; i < count; i += sizeof(F32) / sizeof(float)) {
    F32 values;
    std::memcpy(&values, from + i, sizeof values);
    const U16 packed = Half::narrow(values);
    std::memcpy(to + i, &packed, sizeof packed);
  }
}

}  // namespace omf::simd
