// For matrices with huge entries. Scaling those down would flush the tiny ones that meet them in
// products, so the units are first changed: A becomes D^-1 A D, for powers of two in D.
#pragma once

#include "omf/matrix/scaling.h"

namespace omf::op_matrix_exp {

template <class V>
constexpr int kHugeExponent = (matrix::kExponentBias<V> + 1) / 4;

// Sets the column `units` to D's exponents. It changes nothing where no entry is huge.
template <class Group, class B, class Mask>
OMF_INLINE void balance(Group& group, const B& a, const B& units, const Mask& is_finite) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  constexpr int kMaxSweeps = 64;
  fill(units, 0);
  for (int sweep = 0; sweep < kMaxSweeps; ++sweep) {
    V moved = group.splat(0);
    for (int32_t i = 0; i < a.rows; ++i) {
      V of_row = max(matrix::exponent_of(largest(a.row(i))), T(kHugeExponent<V>));
      V of_column = max(matrix::exponent_of(largest(a.column(i))), T(kHugeExponent<V>));
      V step = select(is_finite, round((of_row - of_column) * T(0.49f)), T(0)), own = a(i, i);
      multiply(a.row(i), matrix::two_to(-step));
      multiply(a.column(i), matrix::two_to(step));
      a.set(i, i, own);
      units.set(i, 0, units(i) + step);
      moved = moved + abs(step);
    }
    if (!group.any(moved > T(0))) return;
  }
}

// The largest exponent of D^-1 x D.
template <class B, class V = typename B::Value>
OMF_INLINE V top_exponent_in_units(const B& x, const B& units) {
  using T = typename V::Scalar;
  constexpr T kOfZero = -4 * matrix::kExponentBias<V>;
  V top = splat(units(0), kOfZero);
  for (int32_t i = 0; i < x.rows; ++i) {
    for (int32_t j = 0; j < x.rows; ++j) {
      V exponent = matrix::exponent_of(x(i, j)) - units(i) + units(j);
      top = max(top, select(x(i, j) == T(0), kOfZero, exponent));
    }
  }
  return top;
}

// x becomes 2^shift D^sign x D^-sign. `spare` has two columns.
template <class B, class V = typename B::Value>
OMF_INLINE void change_units(const B& x, const B& units, typename V::Scalar sign, const V& shift,
                             const B& spare) {
  for (int32_t i = 0; i < x.rows; ++i) {
    spare.set(i, 0, units(i) * sign + shift);
    spare.set(i, 1, units(i) * -sign);
  }
  matrix::shift_entries(x, spare.column(0), spare.column(1));
}

}  // namespace omf::op_matrix_exp
