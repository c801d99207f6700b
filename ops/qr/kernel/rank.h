// The rank as LAPACK's gelsy defines it: the order of the largest leading triangle of a pivoted R
// whose condition, by Bischof's incremental estimate, is at most 1 / rcond.
#pragma once

#include "kernel/householder.h"

namespace omf::op_qr {

template <class V>
struct Longest {
  V square, place;
};

// The first of the longest rows. If `spare` has entries, they are measured there, times `scale`.
template <class Group, class B, class V = typename Group::Value>
OMF_SELDOM Longest<V> find_longest(Group& group, const B& a, const V& scale, const B& spare) {
  using T = typename V::Scalar;
  Longest<V> longest{group.splat(0), group.splat(0)};
  for (int32_t i = 0; i < a.rows; ++i) {
    const B row = spare.rows > 0 ? spare : a.row(i);
    if (spare.rows > 0) {
      copy(row, a.row(i));
      multiply(row, scale);
    }
    const V square = dot(row, row);
    const auto is_longer = square > longest.square;
    longest = {select(is_longer, square, longest.square), select(is_longer, T(i), longest.place)};
  }
  return longest;
}

// Brings the column with the most left of it to place k, and returns where it was.
template <class Group, class B, class V = typename Group::Value>
OMF_INLINE V pivot(Group& group, const Reflectors<B>& factors, int32_t k) {
  using T = typename V::Scalar;
  const B rest = factors.a.below(k - 1).right_of(k - 1);
  if (rest.rows == 1) return group.splat(T(k));
  Longest<V> longest = find_longest(group, rest, group.splat(1), rest.above(0));
  const auto sound = is_sound(longest.square);
  if (group.any(~sound)) {
    const V scale = select(sound, T(1), matrix::two_to(-matrix::normal_exponent(largest(rest))));
    longest = find_longest(group, rest, scale, factors.spare.part(0, 0, 1, rest.columns));
  }
  const V place = longest.place + T(k);
  swap_rows(factors.a, k, place, k + 1);
  return place;
}

// The greater singular value of [f g; 0 h], and the parts of its left vector.
template <class V>
struct Greater {
  V value, first, second;
};

// For entries up to 1.
template <class V>
OMF_INLINE Greater<V> greater_of(const V& f, const V& g, const V& h) {
  using T = typename V::Scalar;
  const V beside = g * h, half_gap = fma(f, f, (g - h) * (g + h)) * T(0.5f);
  const V radius = max(sqrt(fma(half_gap, half_gap, beside * beside)), abs(beside));
  const V tangent = beside / max(abs(half_gap) + radius, Limits<T>::kMinNormal);
  const V cosine = T(1) / sqrt(fma(tangent, tangent, T(1))), sine = tangent * cosine;
  const auto first_leads = half_gap >= T(0);
  return {sqrt(fma(h, h, half_gap + radius)), select(first_leads, cosine, sine),
          select(first_leads, sine, cosine)};
}

// `size` estimates an extreme singular value of a leading triangle, and the unit row `x` has it as
// the length of x R. This extends both to column k, by the best mix of (x, 0) and (0, 1).
template <class B, class V>
OMF_INLINE V extend_estimate(const B& r, int32_t k, const B& x, const V& size, bool is_largest) {
  using T = typename V::Scalar;
  const B before = x.part(0, 0, 1, k);
  const V overlap = dot(before, r.column(k).above(k).transposed()), last = r(k, k);
  const V unit = max(max(size, Limits<T>::kMinNormal), max(abs(overlap), abs(last)));
  const V scale = T(1) / unit;
  const Greater<V> greater = greater_of(size * scale, overlap * scale, last * scale);
  multiply(before, is_largest ? greater.first : -greater.second);
  x.set(0, k, is_largest ? greater.second : greater.first);
  return is_largest ? greater.value * unit : size * scale / greater.value * abs(last);
}

// A zero on the diagonal ends it, even if rcond is 0.
template <class Group, class B, class V = typename Group::Value>
OMF_SELDOM V find_rank(Group& group, const B r, typename V::Scalar rcond) {
  using T = typename V::Scalar;
  const B lines = group.block(2, r.rows);
  fill(lines.column(0), 1);
  V greatest = abs(r(0, 0)), least = greatest;
  auto grows = greatest > T(0);
  V rank = select(grows, group.splat(1), T(0));
  for (int32_t k = 1; k < r.rows; ++k) {
    greatest = extend_estimate(r, k, lines.row(0), greatest, true);
    least = extend_estimate(r, k, lines.row(1), least, false);
    grows = grows & ~(greatest * rcond > least) & (abs(r(k, k)) > T(0));
    rank = select(grows, T(k + 1), rank);
  }
  return rank;
}

}  // namespace omf::op_qr
