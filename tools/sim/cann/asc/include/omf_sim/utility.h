// Constants, scalar helpers and type traits.
#pragma once

#include "omf_sim/tensor.h"

namespace AscendC {

constexpr uint16_t ONE_BLK_SIZE = 32, ONE_REPEAT_BYTE_SIZE = 256;
constexpr uint8_t DEFAULT_BLK_STRIDE = 1, DEFAULT_REPEAT_STRIDE = 8, MAX_REPEAT_TIMES = 255;
__aicore__ constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
__aicore__ constexpr uint32_t GetUBSizeInBytes() { return (omf_sim::kIs3510 ? 248 : 192) * 1024; }
#if __NPU_ARCH__ == 3510
__aicore__ inline uint32_t GetRuntimeUBSize() { return GetUBSizeInBytes(); }
constexpr uint32_t VECTOR_REG_WIDTH = 256;
__aicore__ constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
#endif

__aicore__ constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
__aicore__ constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
__aicore__ constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b ? DivCeil(a, b) : 0; }

__aicore__ inline float ToFloat(bfloat16_t value) {
  return omf_sim::widen(omf_sim::Type::kBfloat, omf_sim::bits_of(value));
}
__aicore__ inline bfloat16_t ToBfloat16(float value) { return value; }

template <class T, class U>
struct IsSameType {
  static constexpr bool value = omf_sim::kSame<T, U>;
};
template <bool First, class T, class U>
struct Conditional {
  using type = T;
};
template <class T, class U>
struct Conditional<false, T, U> {
  using type = U;
};

namespace Std {
template <class T, class U>
using is_same = IsSameType<T, U>;
template <class T, class U>
constexpr bool is_same_v = omf_sim::kSame<T, U>;
template <bool First, class T, class U>
using conditional = Conditional<First, T, U>;
template <bool First, class T, class U>
using conditional_t = typename Conditional<First, T, U>::type;
}  // namespace Std

}  // namespace AscendC
