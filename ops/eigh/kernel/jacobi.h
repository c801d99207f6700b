// Cyclic Jacobi: each rotation clears one entry off the diagonal.
#pragma once

#include "kernel/rotation.h"
#include "kernel/task.h"

namespace omf::eigh {

// Of the lower triangle.
template <class B>
OMF_INLINE B entry_between(const B& a, int32_t i, int32_t j) {
  return i > j ? a.part(i, j, 1, 1) : a.part(j, i, 1, 1);
}

// Returns whether any lane needed it.
template <class Group, class B>
OMF_INLINE bool clear_entry(Group& group, const B& a, const B& vectors, int32_t p, int32_t q) {
  using V = typename Group::Value;
  using T = typename V::Scalar;
  const V entry = a(q, p), first = a(p, p), second = a(q, q);
  const auto active = couples(entry, first, second, Limits<T>::kMinNormal / Limits<T>::kEpsilon);
  if (!group.any(active)) return false;

  const V t = select(active, tangent(entry, first, second), T(0));
  a.set(p, p, first - t * entry);
  a.set(q, q, second + t * entry);
  a.set(q, p, select(active, T(0), entry));
  const V c = select(active, T(1) / sqrt(fma(t, t, T(1))), T(1)), s = t * c, minus_s = -s;
  for (int32_t k = 0; k < a.rows; ++k) {
    if (k != p && k != q) mix(entry_between(a, k, p), entry_between(a, k, q), c, minus_s, s);
  }
  if (group.wants(kVectors)) mix(vectors.row(p), vectors.row(q), c, minus_s, s);
  return true;
}

// Leaves the eigenvalues on the diagonal of `a`, and rotates the rows of `vectors` along.
template <class Group, class B>
OMF_INLINE void diagonalize_by_jacobi(Group& group, const B& a, const B& vectors) {
  bool moved = true;
  for (int32_t sweep = 0; moved && sweep < kMaxSweeps; ++sweep) {
    moved = false;
    for (int32_t q = 1; q < a.rows; ++q) {
      for (int32_t p = 0; p < q; ++p) moved |= clear_entry(group, a, vectors, p, q);
    }
  }
}

}  // namespace omf::eigh
