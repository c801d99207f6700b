// Runs a formula over a span: the loop, the tail and the half-precision casts.
#pragma once

#include <algorithm>
#include <type_traits>

#include "omf/cpu/half.h"
#include "omf/cpu/math.h"
#include "omf/cpu/span.h"

namespace omf::cpu {
namespace detail {

template <class V, class Formula>
constexpr bool kIsBinary = std::is_invocable_v<Formula, V, V>;

// How lanes are read from and written to a buffer of their own type.
template <class V>
struct Plain {
  using Lanes = V;
  using Stored = typename V::Scalar;
  static OMF_INLINE V load(const Stored* from) { return V::load(from); }
  static OMF_INLINE void store(const V& values, Stored* to) { values.store(to); }
};

// The casts stay in registers, where they hide behind the formula's divisions.
template <class V, class Half>
struct Widened {
  using Lanes = V;
  using Stored = uint16_t;
  static constexpr int kRegisters = V::kSize / V::kPerRegister;
  static_assert(kRegisters % 2 == 0, "half types are cast two registers at a time");

  static OMF_INLINE V load(const Stored* from) {
    V values;
    for (int i = 0; i < kRegisters; i += 2) {
      Half::load(from + i * V::kPerRegister, values.registers[i], values.registers[i + 1]);
    }
    return values;
  }
  static OMF_INLINE void store(const V& values, Stored* to) {
    for (int i = 0; i < kRegisters; i += 2) {
      Half::store(values.registers[i], values.registers[i + 1], to + i * V::kPerRegister);
    }
  }
};

// Out of line: body and tail run the same instructions, so position cannot change a result.
template <class Buffer, class Formula, class T>
__attribute__((noinline)) void map_whole(const Formula& formula, const T* x, const T* y, T* out,
                                         int64_t count) {
  using V = typename Buffer::Lanes;
  for (int64_t i = 0; i < count; i += V::kSize) {
    if constexpr (kIsBinary<V, Formula>) {
      Buffer::store(formula(Buffer::load(x + i), Buffer::load(y + i)), out + i);
    } else {
      Buffer::store(formula(Buffer::load(x + i)), out + i);
    }
  }
}

// The tail is padded with copies of its last element, which enter no new rare range.
template <class Buffer, class Formula>
void map_with_tail(const Span& span, const Formula& formula) {
  using T = typename Buffer::Stored;
  constexpr int kSize = Buffer::Lanes::kSize;
  const T* x = static_cast<const T*>(span.x);
  const T* y = span.y ? static_cast<const T*>(span.y) : x;
  T* out = static_cast<T*>(span.out);
  const int64_t body = span.count - span.count % kSize;
  map_whole<Buffer>(formula, x, y, out, body);
  if (body == span.count) return;
  T tail_x[kSize];
  T tail_y[kSize];
  for (int i = 0; i < kSize; ++i) {
    tail_x[i] = x[std::min(body + i, span.count - 1)];
    tail_y[i] = y[std::min(body + i, span.count - 1)];
  }
  map_whole<Buffer>(formula, tail_x, tail_y, tail_x, kSize);
  std::copy_n(tail_x, span.count - body, out + body);
}

}  // namespace detail

// For spans of float16, bfloat16 or float32. K registers are interleaved.
template <int K = 4, class Formula>
void map_float(const Span& span, const Formula& formula) {
  using V = Lanes<float, K>;
  using namespace detail;
  if (span.type == Element::kFloat16) {
    map_with_tail<Widened<V, simd::Float16>>(span, formula);
  } else if (span.type == Element::kBFloat16) {
    map_with_tail<Widened<V, simd::BFloat16>>(span, formula);
  } else {
    map_with_tail<Plain<V>>(span, formula);
  }
}

template <int K = 4, class Formula>
void map_double(const Span& span, const Formula& formula) {
  detail::map_with_tail<detail::Plain<Lanes<double, K>>>(span, formula);
}

// For spans of any float type.
template <int K = 4, class Formula>
void map(const Span& span, const Formula& formula) {
  if (span.type == Element::kFloat64) return map_double<K>(span, formula);
  map_float<K>(span, formula);
}

}  // namespace omf::cpu
