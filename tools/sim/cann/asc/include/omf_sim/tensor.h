// LocalTensor and GlobalTensor, and the element types that the model knows.
#pragma once

#include "omf_sim/builtins.h"

#define GM_ADDR __gm__ uint8_t*

namespace omf_sim {

template <class T, class U>
constexpr bool kSame = false;
template <class T>
constexpr bool kSame<T, T> = true;
template <class T, class... Choices>
constexpr bool kOneOf = (kSame<T, Choices> || ...);

constexpr bool kIs3510 = __NPU_ARCH__ == 3510;

template <class T>
constexpr Type kTypeOf = kSame<T, float>        ? Type::kFloat
                         : kSame<T, half>       ? Type::kHalf
                         : kSame<T, bfloat16_t> ? Type::kBfloat
                         : kSame<T, int32_t>    ? Type::kI32
                         : kSame<T, uint32_t>   ? Type::kU32
                         : kSame<T, int16_t>    ? Type::kI16
                         : kSame<T, uint16_t>   ? Type::kU16
                         : kSame<T, uint8_t>    ? Type::kU8
                                                : Type::kOther;

template <class T>
constexpr bool kReal = kOneOf<T, half, float>;
template <class T>
constexpr bool kWord = kReal<T> || kOneOf<T, bfloat16_t, int16_t, uint16_t, int32_t, uint32_t>;

template <class T>
__aicore__ inline uint64_t bits_of(const T& value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

}  // namespace omf_sim

#define OMF_SIM_TYPES(call, ...) \
  static_assert(__VA_ARGS__, #call ": this chip lacks the type, or it is not modelled")

namespace AscendC {

enum class TPosition : uint8_t { GM, VECIN, VECOUT, VECCALC, LCM = VECCALC };
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB };

template <typename T>
class LocalTensor {
 public:
  using PrimType = T;

  __aicore__ LocalTensor() {}
  __aicore__ LocalTensor(TPosition, uint32_t addr, uint32_t tileSize)
      : view_(omf_sim::place("LocalTensor", addr, tileSize * kWidth)) {}
  __aicore__ explicit LocalTensor(const omf_sim::Local& view) : view_(view) {}

  __aicore__ LocalTensor operator[](const uint32_t offset) const {
    LocalTensor rest = *this;
    rest.view_.address += offset * kWidth;
    rest.view_.bytes -= offset * kWidth;
    return rest;
  }
  template <typename U>
  __aicore__ LocalTensor<U> ReinterpretCast() const {
    return LocalTensor<U>(view_);
  }
  __aicore__ T GetValue(const uint32_t index) const {
    T value;
    omf_sim::get_value(view_, index, &value, kWidth);
    return value;
  }
  template <typename S>
  __aicore__ void SetValue(const uint32_t index, const S value) const {
    const T element = static_cast<T>(value);
    omf_sim::set_value(view_, index, &element, kWidth);
  }
  __aicore__ uint32_t GetSize() const { return view_.bytes / kWidth; }

  omf_sim::Local view_;

 private:
  static constexpr int64_t kWidth = sizeof(T);
};

// It has no SetValue: scalar writes pass through a cache that the cores do not keep coherent.
template <typename T>
class GlobalTensor {
 public:
  using PrimType = T;

  __aicore__ GlobalTensor() {}
  __aicore__ void SetGlobalBuffer(__gm__ T* buffer) { view_ = {buffer}; }
  __aicore__ void SetGlobalBuffer(__gm__ T* buffer, uint64_t bufferSize) {
    view_ = {buffer, 0, bufferSize * sizeof(T)};
  }
  __aicore__ GlobalTensor operator[](const uint64_t offset) const {
    GlobalTensor rest = *this;
    rest.view_.offset += offset * sizeof(T);
    return rest;
  }
  __aicore__ T GetValue(const uint64_t offset) const {
    T value;
    omf_sim::get_value(view_, offset, &value, sizeof(T));
    return value;
  }

  omf_sim::Global view_;
};

template <Hardware hard = Hardware::UB>
class LocalMemAllocator {
  static_assert(hard == Hardware::UB, "LocalMemAllocator: only the Unified Buffer is modelled");

 public:
  template <class T>
  __aicore__ LocalTensor<T> Alloc(uint32_t tileSize) {
    const LocalTensor<T> tensor(TPosition::VECCALC, next_, tileSize);
    next_ += tileSize * sizeof(T);
    return tensor;
  }
  template <class T, uint32_t tileSize>
  __aicore__ LocalTensor<T> Alloc() {
    return Alloc<T>(tileSize);
  }

 private:
  uint32_t next_ = 0;
};

}  // namespace AscendC
