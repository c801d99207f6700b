// float16 and bfloat16 to and from float32, rounding to nearest even.
#pragma once

#include "omf/cpu/simd.h"

namespace omf::simd {

// Two registers at a time: the even elements in one and the odd in the other, with no shuffle.
struct BFloat16 {
  static OMF_INLINE void load(const uint16_t* from, F32& even, F32& odd) {
    U32 pairs;
    std::memcpy(&pairs, from, sizeof pairs);
    even = bit_cast<F32>(pairs << 16);
    odd = bit_cast<F32>(pairs & 0xffff0000);
  }
  static OMF_INLINE void store(F32 even, F32 odd, uint16_t* to) {
    const U32 pairs = (rounded(even) >> 16) | (rounded(odd) & 0xffff0000);
    std::memcpy(to, &pairs, sizeof pairs);
  }
  // A NaN cannot carry: arithmetic gives it an input's payload or none, so its low half is zero.
  static OMF_INLINE U32 rounded(F32 x) {
    const U32 bits = bit_cast<U32>(x);
    return bits + 0x7fff + ((bits >> 16) & 1);
  }
};

struct Float16 {
  static OMF_INLINE void load(const uint16_t* from, F32& first, F32& second) {
    U16 packed[2];
    std::memcpy(&packed[0], from, sizeof(U16));
    std::memcpy(&packed[1], from + sizeof(U16) / 2, sizeof(U16));
    first = widen(packed[0]);
    second = widen(packed[1]);
  }
  static OMF_INLINE void store(F32 first, F32 second, uint16_t* to) {
    const U16 packed[] = {narrow(first), narrow(second)};
    std::memcpy(to, &packed[0], sizeof(U16));
    std::memcpy(to + sizeof(U16) / 2, &packed[1], sizeof(U16));
  }

#if defined(__AVX512F__)
  // With every lane chosen: the unmasked forms draw the false warning that simd.h describes.
  static OMF_INLINE F32 widen(U16 x) { return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(x)); }
  static OMF_INLINE U16 narrow(F32 x) {
    return bit_cast<U16>(_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_NO_EXC));
  }
#elif defined(__AVX2__)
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

  static OMF_INLINE U32 extend(U16 x) { return __builtin_convertvector(x, U32); }
  static OMF_INLINE U16 shorten(U32 x) { return __builtin_convertvector(x, U16); }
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

}  // namespace omf::simd
