// Ascend's lane type: thousands of floats in the Unified Buffer, one vector call per operation.
// omf/formula.h lists what it offers. Functions take operands by value, so that a temporary's slot
// is seen to have one owner and the result can overwrite it.
#pragma once

#include "omf/npu/pool.h"

#include "omf/formula.h"

namespace omf::npu {

// One owner of a slot that holds floats, or with T = uint8_t a bit for each float. Copies are free.
template <class T>
class Lane {
 public:
  using Scalar = float;
  using Mask = Lane<uint8_t>;
  static constexpr bool kFused = false;  // not documented for dav-2201
  static constexpr bool kOnTile = true;

  OMF_INLINE explicit Lane(Pool& pool) : pool_(&pool), slot_(slots().take()) {}
  OMF_INLINE Lane(Pool& pool, int input) : pool_(&pool), slot_(~input) {}
  OMF_INLINE Lane(const Lane& other) : pool_(other.pool_), slot_(other.slot_) {
    slots().share(slot_);
  }
  OMF_INLINE Lane& operator=(const Lane& other) {
    slots().share(other.slot_);
    slots().release(slot_);
    slot_ = other.slot_;
    return *this;
  }
  OMF_INLINE ~Lane() { slots().release(slot_); }

  OMF_INLINE Pool& pool() const { return *pool_; }
  OMF_INLINE int32_t count() const { return pool_->count; }
  OMF_INLINE bool is_spare() const { return slots().has_one_owner(slot_); }
  // Somewhere to write a result: this slot if nothing else will read it, or else a new one.
  OMF_INLINE Lane reused() const { return is_spare() ? *this : Lane(*pool_); }

  template <class As = T>
  OMF_INLINE AscendC::LocalTensor<As> data() const {
    if constexpr (sizeof(T) == 1) {
      return pool_->mask(slot_).template ReinterpretCast<As>();
    } else {
      return pool_->tile(slot_).template ReinterpretCast<As>();
    }
  }

 private:
  OMF_INLINE Slots& slots() const { return sizeof(T) == 1 ? pool_->masks : pool_->tiles; }

  Pool* pool_;
  int slot_;
};

using Tile = Lane<float>;
using Mask = Lane<uint8_t>;

#define OMF_UNARY(name, Call, ...)                       \
  OMF_INLINE Tile name(Tile x) {                         \
    const Tile result = x.reused();                      \
    ordered::Call(result.data(), x.data(), __VA_ARGS__); \
    return result;                                       \
  }
OMF_UNARY(operator-, Muls, -1.0f, x.count())
OMF_UNARY(abs, Abs, x.count())
OMF_UNARY(sqrt, Sqrt, x.count())
OMF_UNARY(exp, Exp, x.count())
OMF_UNARY(log_of_normal, Ln, x.count())
OMF_UNARY(round, Cast, AscendC::RoundMode::CAST_RINT, static_cast<uint32_t>(x.count()))
OMF_UNARY(floor, Cast, AscendC::RoundMode::CAST_FLOOR, static_cast<uint32_t>(x.count()))
#undef OMF_UNARY

#define OMF_BINARY(name, Call)                                   \
  OMF_INLINE Tile name(Tile a, Tile b) {                         \
    const Tile result = a.is_spare() ? a : b.reused();           \
    ordered::Call(result.data(), a.data(), b.data(), a.count()); \
    return result;                                               \
  }
OMF_BINARY(operator+, Add)
OMF_BINARY(operator-, Sub)
OMF_BINARY(operator*, Mul)
OMF_BINARY(operator/, Div)
OMF_BINARY(min, Min)
OMF_BINARY(max, Max)
#undef OMF_BINARY

#define OMF_WITH_SCALAR(name, Call, scalar)                    \
  OMF_INLINE Tile name(Tile a, float b) {                      \
    const Tile result = a.reused();                            \
    ordered::Call(result.data(), a.data(), scalar, a.count()); \
    return result;                                             \
  }
OMF_WITH_SCALAR(operator+, Adds, b)
OMF_WITH_SCALAR(operator-, Adds, -b)
OMF_WITH_SCALAR(operator*, Muls, b)
OMF_WITH_SCALAR(min, Mins, b)
OMF_WITH_SCALAR(max, Maxs, b)
#undef OMF_WITH_SCALAR

OMF_INLINE Tile splat(const Tile& like, float value) {
  const Tile result(like.pool());
  ordered::Duplicate(result.data(), value, like.count());
  return result;
}

OMF_INLINE Tile operator+(float a, const Tile& b) { return b + a; }
OMF_INLINE Tile operator*(float a, const Tile& b) { return b * a; }
OMF_INLINE Tile operator-(float a, const Tile& b) { return -b + a; }
OMF_INLINE Tile operator/(float a, const Tile& b) { return splat(b, a) / b; }
OMF_INLINE Tile operator/(const Tile& a, float b) { return a / splat(a, b); }

OMF_INLINE Tile fma(Tile a, Tile b, Tile c) {
  if (c.is_spare()) {
    ordered::MulAddDst(c.data(), a.data(), b.data(), c.count());
    return c;
  }
  if (!a.is_spare()) return a * b + c;
  ordered::FusedMulAdd(a.data(), b.data(), c.data(), a.count());
  return a;
}
OMF_INLINE Tile fma(const Tile& a, float b, Tile c) {
  if (!c.is_spare()) return a * b + c;
  ordered::Axpy(c.data(), a.data(), b, c.count());
  return c;
}
OMF_INLINE Tile fma(const Tile& a, const Tile& b, float c) { return a * b + c; }
OMF_INLINE Tile fma(const Tile& a, float b, float c) { return a * b + c; }

#define OMF_COMPARISON(op, mode)                                                \
  OMF_INLINE Mask operator op(const Tile& a, const Tile& b) {                   \
    const Mask result(a.pool());                                                \
    ordered::Compare(result.data(), a.data(), b.data(), AscendC::CMPMODE::mode, \
                     static_cast<uint32_t>(a.count()));                         \
    return result;                                                              \
  }                                                                             \
  OMF_INLINE Mask operator op(const Tile& a, float b) {                         \
    const Mask result(a.pool());                                                \
    ordered::CompareScalar(result.data(), a.data(), b, AscendC::CMPMODE::mode,  \
                           static_cast<uint32_t>(a.count()));                   \
    return result;                                                              \
  }
OMF_COMPARISON(<, LT)
OMF_COMPARISON(<=, LE)
OMF_COMPARISON(>, GT)
OMF_COMPARISON(>=, GE)
OMF_COMPARISON(==, EQ)
#undef OMF_COMPARISON

// Bit operations exist for 16-bit words only.
#define OMF_LOGIC(op, Call)                                                        \
  OMF_INLINE Mask operator op(Mask a, Mask b) {                                    \
    const Mask result = a.is_spare() ? a : b.reused();                             \
    ordered::Call(result.data<uint16_t>(), a.data<uint16_t>(), b.data<uint16_t>(), \
                  a.count() / 16);                                                 \
    return result;                                                                 \
  }
OMF_LOGIC(&, And)
OMF_LOGIC(|, Or)
#undef OMF_LOGIC

OMF_INLINE Mask operator~(Mask m) {
  const Mask result = m.reused();
  ordered::Not(result.data<uint16_t>(), m.data<uint16_t>(), m.count() / 16);
  return result;
}

OMF_INLINE bool any(const Mask& m) {
  return has_set_bit(m.data(), m.pool().mask(kMaskSlots), m.pool().capacity(), m.count());
}

OMF_INLINE Tile select(const Mask& m, Tile a, Tile b) {
  const Tile result = a.is_spare() ? a : b.reused();
  ordered::Select(result.data(), m.data(), a.data(), b.data(),
                  AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, static_cast<uint32_t>(m.count()));
  return result;
}
OMF_INLINE Tile select(const Mask& m, Tile a, float b) {
  const Tile result = a.reused();
  ordered::Select(result.data(), m.data(), a.data(), b, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  static_cast<uint32_t>(m.count()));
  return result;
}
OMF_INLINE Tile select(const Mask& m, float a, const Tile& b) { return select(~m, b, a); }

}  // namespace omf::npu
