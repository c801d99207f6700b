// Scaling by powers of two, which rounds nothing. A shift is the exponent of one: a whole number
// held in a lane, so sums of shifts have the range that products of scales would lack.
#pragma once

#include "omf/matrix/block.h"

namespace omf::matrix {

template <class V>
constexpr int kExponentBias = Limits<typename V::Scalar>::kExponentBias;

template <class V>
OMF_INLINE V clamp_exponent(const V& exponent, int low, int high) {
  using T = typename V::Scalar;
  return min(max(exponent, T(low)), T(high));
}

// x's exponent, kept where both 2^e and 2^-e are normal.
template <class V>
OMF_INLINE V normal_exponent(const V& x) {
  return clamp_exponent(exponent_of(x), 1 - kExponentBias<V>, kExponentBias<V> - 1);
}

// The least shift that brings an exponent to between `low` and `high`.
template <class V>
OMF_INLINE V shift_into(const V& exponent, int low, int high) {
  return clamp_exponent(exponent, low, high) - exponent;
}

// 2^shift as two normal factors on one side of 1, so that nothing overflows between them.
template <class V>
struct Power {
  V first, second;
};

template <class V>
OMF_INLINE Power<V> power_of_two(const V& shift) {
  const V first = clamp_exponent(shift, 1 - kExponentBias<V>, kExponentBias<V>);
  return {two_to(first),
          two_to(clamp_exponent(shift - first, 1 - kExponentBias<V>, kExponentBias<V>))};
}

template <class V>
OMF_INLINE V shifted(const V& x, const V& shift) {
  const Power<V> power = power_of_two(shift);
  return x * power.first * power.second;
}

template <class B>
OMF_INLINE void multiply_by(const B& a, const Power<typename B::Value>& power) {
  multiply(a, power.first);
  multiply(a, power.second);
}

template <class B>
OMF_SELDOM void shift_all(const B a, const typename B::Value shift) {
  multiply_by(a, power_of_two(shift));
}

// Shifts entry (i, j) by of_rows(i) + of_columns(j) at once: either alone could leave the range.
template <class B>
OMF_SELDOM void shift_entries(const B a, const B of_rows, const B of_columns) {
  for (int32_t i = 0; i < a.rows; ++i) {
    const auto of_row = of_rows(i);
    for (int32_t j = 0; j < a.columns; ++j) a.set(i, j, shifted(a(i, j), of_row + of_columns(j)));
  }
}

template <class B>
OMF_SELDOM void multiply_columns(const B a, const B factors) {
  for (int32_t j = 0; j < a.columns; ++j) multiply(a.column(j), factors(0, j));
}

namespace detail {

template <class B, class V = typename B::Value>
OMF_SELDOM void raise_by_sizes(const B a, const B sizes) {
  using T = typename V::Scalar;
  for (int32_t j = 0; j < a.columns; ++j) {
    const V size = sizes(0, j);
    const V exponent = select(size < Limits<T>::kEpsilon, normal_exponent(size), T(0));
    multiply(a.column(j), two_to(-exponent));
    sizes.set(0, j, two_to(exponent));
  }
}

}  // namespace detail

// Brings every column but a zero one to at least eps: gradients have many that would underflow in
// a solve. If it gives true, multiply_columns by the row `units` undoes that.
template <class Group, class B, class V = typename B::Value>
OMF_INLINE bool raise_tiny_columns(Group& group, const B& a, const B& units) {
  if (a.columns == 0) return false;
  V least = group.splat(1);
  for (int32_t j = 0; j < a.columns; ++j) {
    const V size = largest(a.column(j).transposed());
    units.set(0, j, size);
    least = select(size < least, size, least);
  }
  if (!group.any(least < Limits<typename V::Scalar>::kEpsilon)) return false;
  detail::raise_by_sizes(a, units);
  return true;
}

}  // namespace omf::matrix
