// Cyclic Jacobi: each rotation clears one entry off the diagonal. It keeps the digits of every
// eigenvalue of D C D, for a diagonal D and a well-conditioned definite C (Demmel and Veselic,
// 1992).
#pragma once

#include "declared/names.h"
#include "kernel/rotation.h"

namespace omf::op_eigh {

template <class V>
struct Turn {
  V tangent, cosine;
};

// Neither division waits for the other.
template <class V>
OMF_INLINE Turn<V> turn_for(const V& entry, const V& first, const V& second) {
  const V side = adjacent_side(entry, first, second);
  return {entry / side, abs(side) / sqrt(fma(side, side, entry * entry))};
}

// The quick way to find a rotation, which squares entries.
struct BySquares {
  static constexpr int kPatientSweeps = 0;

  template <class V>
  OMF_INLINE static typename V::Mask matters(const V& entry, const V& first, const V& second) {
    using T = typename V::Scalar;
    return couples(entry, first, second, Limits<T>::kMinNormal / Limits<T>::kEpsilon);
  }
  template <class V>
  OMF_INLINE static Turn<V> turn(const V& entry, const V& first, const V& second) {
    return turn_for(entry, first, second);
  }
};

// The same for entries that span the type's whole range.
struct ByRatios {
  static constexpr int kPatientSweeps = 20;  // see `swamps`

  template <class V>
  OMF_INLINE static typename V::Mask matters(const V& entry, const V& first, const V& second) {
    using T = typename V::Scalar;
    constexpr T kRounding = Limits<T>::kEpsilon / 2;
    constexpr T kLeast = Limits<T>::kMinNormal * (V::kOnTile ? 1 : Limits<T>::kEpsilon * 64);
    return abs(entry) > max(sqrt(abs(first)) * sqrt(abs(second)) * kRounding, kLeast);
  }
  template <class V>
  OMF_INLINE static Turn<V> turn(const V& entry, const V& first, const V& second) {
    const V gap = second - first, size = max(abs(gap), abs(entry));
    return turn_for(entry / size, splat(gap, typename V::Scalar(0)), gap / size);
  }
};

template <class B>
OMF_INLINE typename B::Value largest_in_line(const B& a, int32_t i) {
  return max(largest(a.part(i, 0, 1, i + 1)), largest(a.part(i, i, a.rows - i, 1)));
}

// Whether turning by t would bury one line under the other. That happens where an indefinite matrix
// has a large line with a small diagonal entry, and ends once that line's large entries are
// cleared.
template <class B, class V>
OMF_INLINE typename V::Mask swamps(const B& a, int32_t p, int32_t q, const V& t) {
  const V of_p = largest_in_line(a, p), of_q = largest_in_line(a, q);
  return abs(t) * max(of_p, of_q) > min(of_p, of_q) * typename V::Scalar(4);
}

// Turns lines p and q, for p < q, in the lower triangle. It takes the three entries where they
// cross, since loading one costs a tile a call, and overwrites t and c.
template <class Group, class B, class V>
OMF_INLINE void turn_lines(Group& group, const B& a, const B& vectors,
                           const typename V::Mask& active, int32_t p, int32_t q, const V& entry,
                           const V& first, const V& second, V& t, V& c) {
  using T = typename V::Scalar;
  t = select(active, t, T(0));
  a.set(p, p, first - t * entry);
  a.set(q, q, second + t * entry);
  a.set(q, p, select(active, T(0), entry));
  c = select(active, c, T(1));
  V s = t * c;
  if (a.rows > kMaxJacobiOrder) renormalize(c, s);
  const V minus_s = -s;
  const B across = a.transposed();
  const int32_t between = q - p - 1;
  if (p > 0) mix(a.part(p, 0, 1, p), a.part(q, 0, 1, p), c, minus_s, s);
  if (between > 0) {
    mix(across.part(p, p + 1, 1, between), a.part(q, p + 1, 1, between), c, minus_s, s);
  }
  if (q + 1 < a.rows) mix(across.row(p).right_of(q), across.row(q).right_of(q), c, minus_s, s);
  if (group.wants(out::kEigenvectors)) mix(vectors.row(p), vectors.row(q), c, minus_s, s);
}

// Returns whether any of `lanes` needed it.
template <class Rule, class Group, class B, class Mask>
OMF_INLINE bool clear_entry(Group& group, const B& a, const B& vectors, const Mask& lanes,
                            int32_t p, int32_t q, bool is_patient) {
  using V = typename B::Value;
  const V entry = a(q, p), first = a(p, p), second = a(q, q);
  Mask active = lanes & Rule::matters(entry, first, second);
  if (!group.any(active)) return false;

  auto [t, c] = Rule::turn(entry, first, second);
  if (is_patient) active = active & ~swamps(a, p, q, t);
  turn_lines(group, a, vectors, active, p, q, entry, first, second, t, c);
  return true;
}

// In `lanes`, leaves the eigenvalues on the diagonal of `a`, and rotates the rows of `vectors`
// along.
template <class Rule, class Group, class B, class Mask>
OMF_INLINE void diagonalize_by_jacobi(Group& group, const B& a, const B& vectors,
                                      const Mask& lanes) {
  bool moved = true;
  for (int32_t sweep = 0; moved && sweep < kMaxSweeps; ++sweep) {
    moved = false;
    const bool is_patient = sweep < Rule::kPatientSweeps;
    for (int32_t q = 1; q < a.rows; ++q) {
      for (int32_t p = 0; p < q; ++p)
        moved |= clear_entry<Rule>(group, a, vectors, lanes, p, q, is_patient);
    }
  }
}

}  // namespace omf::op_eigh
