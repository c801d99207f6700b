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

template <class T, class... Types>
__aicore__ constexpr Type position_among() {
  int position = 0;
  (void)((kSame<T, Types> || (++position, false)) || ...);
  return Type(position);
}

template <class T>
constexpr Type kTypeOf =
    kSame<T, bool>        ? Type::kU8
    : kSame<T, long long> ? Type::kI64
                          : position_among<T, int8_t, uint8_t, int16_t, uint16_t, half, bfloat16_t,
                                           int32_t, uint32_t, float, int64_t, uint64_t>();

// Sets of element types, for the tables of calls.
namespace types {
// clang-format off
enum : unsigned {
  none = 0, i8 = 1, u8 = 2, i16 = 4, u16 = 8, f16 = 16, bf16 = 32, i32 = 64, u32 = 128, f32 = 256,
  i64 = 512, u64 = 1024,
  reals = f16 | f32, b8 = i8 | u8, b64 = i64 | u64, words = i16 | u16 | reals | bf16 | i32 | u32,
  all = b8 | words | b64, integers = all & ~(reals | bf16), common = reals | i16 | i32
};
// clang-format on
}  // namespace types

template <class T>
__aicore__ constexpr bool offers(unsigned on_2201, unsigned on_3510) {
  return (kIs3510 ? on_3510 : on_2201) >> int(kTypeOf<T>) & 1;
}

template <class T>
__aicore__ inline uint64_t bits_of(const T& value) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  return bits;
}

// What `tensor(i)` gives. Kept in an `auto` variable it would be read late, so that is refused.
template <class T, class View>
struct Element {
  operator T() & = delete;
  void operator=(Element&) const = delete;

  __aicore__ operator T() const& {
    T value;
    get_value(view, index, &value, sizeof value);
    return value;
  }
  __aicore__ void operator=(T value) const { set_value(view, index, &value, sizeof value); }
  __aicore__ void operator=(const Element& other) const { *this = T(other); }

  const View& view;
  int64_t index;
};

}  // namespace omf_sim

#define OMF_SIM_TYPES(call, ...) \
  static_assert(__VA_ARGS__, #call ": this chip lacks the type, or it is not modelled")
// The sets are written with the names in omf_sim::types.
#define OMF_SIM_OFFERS(call, T, on_2201, on_3510) \
  using namespace omf_sim::types;                 \
  OMF_SIM_TYPES(call, omf_sim::offers<T>(on_2201, on_3510))

namespace AscendC {

enum class TPosition : uint8_t { GM, VECIN, VECOUT, VECCALC, LCM = VECCALC };
using QuePosition = TPosition;
enum class Hardware : uint8_t { GM, UB };
enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };
enum class CacheRwMode : uint8_t { READ, WRITE, RW };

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
  __aicore__ omf_sim::Element<T, omf_sim::Local> operator()(const uint32_t index) const {
    return {view_, index};
  }
  __aicore__ T GetValue(const uint32_t index) const { return (*this)(index); }
  template <typename S>
  __aicore__ void SetValue(const uint32_t index, const S value) const {
    (*this)(index) = static_cast<T>(value);
  }
  __aicore__ uint32_t GetSize() const { return view_.bytes / kWidth; }
  __aicore__ uint32_t GetLength() const { return view_.bytes; }
  __aicore__ void SetSize(const uint32_t size) {
    view_.bytes = omf_sim::slice("SetSize", view_, 0, size * kWidth).bytes;
  }
  __aicore__ uint64_t GetPhyAddr(const uint32_t offset = 0) const {
    return omf_sim::buffer_pointer(view_) + offset * kWidth;
  }

  omf_sim::Local view_;

 private:
  static constexpr int64_t kWidth = sizeof(T);
};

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
  __aicore__ omf_sim::Element<T, omf_sim::Global> operator()(const uint64_t offset) const {
    return {view_, int64_t(offset)};
  }
  __aicore__ T GetValue(const uint64_t offset) const { return (*this)(offset); }
  __aicore__ void SetValue(const uint64_t offset, T value) const { (*this)(offset) = value; }
  __aicore__ uint64_t GetSize() const { return (view_.declared_bytes - view_.offset) / sizeof(T); }
  __aicore__ __gm__ T* GetPhyAddr(const uint64_t offset = 0) const {
    return reinterpret_cast<__gm__ T*>(uintptr_t(view_.base) + view_.offset) + offset;
  }
  // A hint about speed alone.
  template <CacheRwMode = CacheRwMode::RW>
  __aicore__ void SetL2CacheHint(CacheMode) {}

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
  template <TPosition, class T>
  __aicore__ LocalTensor<T> Alloc(uint32_t tileSize) {
    return Alloc<T>(tileSize);
  }
  template <TPosition, class T, uint32_t tileSize>
  __aicore__ LocalTensor<T> Alloc() {
    return Alloc<T>(tileSize);
  }
  __aicore__ uint32_t GetCurAddr() const { return next_; }

 private:
  uint32_t next_ = 0;
};

}  // namespace AscendC
