// The exponential and its derivatives, one matrix per lane.
#pragma once

#include "declared/names.h"
#include "kernel/balancing.h"
#include "kernel/precision.h"

namespace omf::op_matrix_exp {

// Enough squarings to bring the norm under kMaxNorm. A larger matrix takes a few anyway, for the
// paths between its lines that are longer than the series.
template <class V>
OMF_INLINE V count_squarings(const V& squared_norm, int32_t n) {
  using T = typename V::Scalar;
  const V exponent = matrix::exponent_of(squared_norm * T(1 / (kMaxNorm * kMaxNorm)));
  return max(floor(exponent * T(0.5f)) + T(1), T(n > 16 ? 4 : (n - 1) / 4));
}

// What the result has to be changed back by.
template <class B, class V>
struct Units {
  B of_lines, spare;  // see balancing.h
  V shift;            // the directions are brought near 1, and this is the sum of their exponents
  V finish;           // 1, or NaN for a matrix that is not finite
};

// For a group with entries that are huge or not finite. The usual lanes get the bits they would get
// without it.
template <class Group, class B, int kParts, class V = typename B::Value>
OMF_INLINE void tame(Group& group, Problem<B, kParts>& problem, Units<B, V>& units,
                     const V& squared_norm, const typename V::Mask& is_usual) {
  using T = typename V::Scalar;
  const B a = problem.a.value;
  const auto is_finite = (squared_norm >= T(0)) & (largest(a) < Limits<T>::kInfinity);
  units.finish = select(is_finite, group.splat(1), Limits<T>::kNan);
  balance(group, a, units.of_lines, is_finite);
  // The norm is at most 32 times the largest entry.
  const V count = max(matrix::exponent_of(largest(a)), T(0)) + T(7);
  problem.count = select(is_usual, problem.count, select(is_finite, count, T(0)));
  // What is left for `scale` stays normal when the series divides it.
  const V early = max(problem.count - T(matrix::kExponentBias<V> * 5 / 8), T(0));
  multiply(a, matrix::two_to(-early));
  problem.scale = matrix::two_to(early - problem.count);
  for (int p = 1; p < inputs_of(kParts); ++p) {
    const V shift = select(is_usual, matrix::normal_exponent(largest(problem.a[p])),
                           top_exponent_in_units(problem.a[p], units.of_lines));
    change_units(problem.a[p], units.of_lines, T(-1), -shift, units.spare);
    units.shift = units.shift + shift;
  }
}

template <int kParts, class Group>
OMF_INLINE void solve_for(Group& group) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  using B = typename Group::Matrix;
  const Jet<B, kParts> a{group.read(in::kA)};
  if constexpr (kParts > 1) group.read(in::kAlong);  // each into the jet's next part
  if constexpr (kParts > 2) group.read(in::kThenAlong);
  const int32_t n = a.value.rows;
  V squared_norm = group.splat(0);
  for (int32_t i = 0; i < n; ++i) squared_norm = squared_norm + dot(a[0].row(i), a[0].row(i));

  const auto is_usual = squared_norm < matrix::two_to(group.splat(2 * kHugeExponent<V>));
  const bool are_all_usual = !group.any(~is_usual);
  Problem<B, kParts> problem{a, group.splat(1), count_squarings(squared_norm, n)};
  Units<B, V> units{group.block(n, 1), group.block(n, 2), group.splat(0), group.splat(1)};
  if (are_all_usual) {
    problem.scale = matrix::two_to(-problem.count);
    for (int p = 1; p < inputs_of(kParts); ++p) {
      const V shift = matrix::normal_exponent(largest(a[p]));
      multiply(a[p], matrix::two_to(-shift));
      units.shift = units.shift + shift;
    }
  } else {
    tame(group, problem, units, squared_norm, is_usual);
  }

  const B result = exponentiate(group, problem, kTrustedBits<V>);
  if (!are_all_usual) {
    change_units(result, units.of_lines, T(1), units.shift, units.spare);
    multiply(result, units.finish);
  } else if constexpr (kParts == 2) {
    multiply(result, matrix::two_to(units.shift));
  } else if constexpr (kParts == 4) {
    matrix::shift_all(result, units.shift);
  }
  group.write(out::kResult, result);
}

struct Exponential {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    solve_for<1>(group);
  }
};

struct FirstDerivative {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    solve_for<2>(group);
  }
};

struct SecondDerivative {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    solve_for<4>(group);
  }
};

}  // namespace omf::op_matrix_exp
