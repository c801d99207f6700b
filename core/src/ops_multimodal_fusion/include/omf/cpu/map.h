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

// Out of line: body and tail run the same instructions, so position cannot change a result.
template <class V, class Formula, class T>
__attribute__((noinline)) void map_whole(const Formula& formula, const T* x, const T* y, T* out,
                                         int64_t count) {
  for (int64_t i = 0; i < count; i += V::kSize) {
    if constexpr (kIsBinary<V, Formula>) {
      formula(V::load(x + i), V::load(y + i)).store(out + i);
    } else {
      formula(V::load(x + i)).store(out + i);
    }
  }
}

template <class V, class Half, class Formula>
void map_whole_halves(const Formula& formula, const uint16_t* x, const uint16_t* y, uint16_t* out,
                      int64_t count) {
  constexpr int64_t kBlock = 8 * V::kSize;
  alignas(simd::kBytes) float wide_x[kBlock];
  alignas(simd::kBytes) float wide_y[kBlock];
  for (int64_t i = 0; i < count; i += kBlock) {
    const int64_t size = std::min(kBlock, count - i);
    simd::widen<Half>(x + i, wide_x, size);
    if constexpr (kIsBinary<V, Formula>) simd::widen<Half>(y + i, wide_y, size);
    map_whole<V>(formula, wide_x, kIsBinary<V, Formula> ? wide_y : wide_x, wide_x, size);
    simd::narrow<Half>(wide_x, out + i, size);
  }
}

// The tail is padded with copies of its last element, which enter no new rare range.
template <class V, class T, class Formula, class Whole>
void map_with_tail(const Span& span, const Formula& formula, Whole whole) {
  const T* x = static_cast<const T*>(span.x);
  const T* y = span.y ? static_cast<const T*>(span.y) : x;
  T* out = static_cast<T*>(span.out);
  const int64_t body = span.count - span.count % V::kSize;
  whole(formula, x, y, out, body);
  if (body == span.count) return;
  T tail_x[V::kSize];
  T tail_y[V::kSize];
  for (int i = 0; i < V::kSize; ++i) {
    tail_x[i] = x[std::min(body + i, span.count - 1)];
    tail_y[i] = y[std::min(body + i, span.count - 1)];
  }
  whole(formula, tail_x, tail_y, tail_x, V::kSize);
  std::copy_n(tail_x, span.count - body, out + body);
}

}  // namespace detail

// For spans of float16, bfloat16 or float32. K registers are interleaved.
template <int K = 4, class Formula>
void map_float(const Span& span, const Formula& formula) {
  using V = Lanes<float, K>;
  using namespace detail;
  if (span.type == Element::kFloat16) {
    map_with_tail<V, uint16_t>(span, formula, map_whole_halves<V, simd::Float16, Formula>);
  } else if (span.type == Element::kBFloat16) {
    map_with_tail<V, uint16_t>(span, formula, map_whole_halves<V, simd::BFloat16, Formula>);
  } else {
    map_with_tail<V, float>(span, formula, map_whole<V, Formula, float>);
  }
}

template <int K = 4, class Formula>
void map_double(const Span& span, const Formula& formula) {
  using V = Lanes<double, K>;
  detail::map_with_tail<V, double>(span, formula, detail::map_whole<V, Formula, double>);
}

// For spans of any float type.
template <int K = 4, class Formula>
void map(const Span& span, const Formula& formula) {
  if (span.type == Element::kFloat64) return map_double<K>(span, formula);
  map_float<K>(span, formula);
}

}  // namespace omf::cpu
