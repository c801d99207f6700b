// Integer lanes for the NPU: + - * and fma. Tiles pass 32-bit elements through untouched.
#pragma once

#include "omf/npu/tile.h"

namespace omf::engine {

struct IntegerTile {
  using Scalar = int32_t;
  static constexpr bool kOnTile = true;
  npu::Tile bits;

  OMF_INLINE explicit IntegerTile(const npu::Tile& tile) : bits(tile) {}
  OMF_INLINE IntegerTile(const IntegerTile& other) : bits(other.bits) {}
  OMF_INLINE ~IntegerTile() {}
  OMF_INLINE AscendC::LocalTensor<int32_t> data() const { return bits.data<int32_t>(); }
  OMF_INLINE IntegerTile another() const { return IntegerTile(npu::Tile(bits.pool())); }
};

#define OMF_INTEGER(op, Call, Second, second)                            \
  OMF_INLINE IntegerTile operator op(const IntegerTile& a, Second b) {   \
    const IntegerTile result = a.another();                              \
    npu::ordered::Call(result.data(), a.data(), second, a.bits.count()); \
    return result;                                                       \
  }
OMF_INTEGER(+, Add, const IntegerTile&, b.data())
OMF_INTEGER(-, Sub, const IntegerTile&, b.data())
OMF_INTEGER(*, Mul, const IntegerTile&, b.data())
OMF_INTEGER(+, Adds, int32_t, b)
OMF_INTEGER(-, Adds, int32_t, static_cast<int32_t>(0u - static_cast<uint32_t>(b)))
OMF_INTEGER(*, Muls, int32_t, b)
#undef OMF_INTEGER

OMF_INLINE IntegerTile operator+(int32_t a, const IntegerTile& b) { return b + a; }
OMF_INLINE IntegerTile operator-(int32_t a, const IntegerTile& b) { return b * -1 + a; }
OMF_INLINE IntegerTile operator*(int32_t a, const IntegerTile& b) { return b * a; }

template <class B, class C>
OMF_INLINE IntegerTile fma(const IntegerTile& a, const B& b, const C& c) {
  return a * b + c;
}

template <class Formula>
struct OnIntegers {
  Formula formula;

  template <class... Tiles>
  OMF_INLINE npu::Tile operator()(const Tiles&... inputs) const {
    return formula(IntegerTile(inputs)...).bits;
  }
};

}  // namespace omf::engine
