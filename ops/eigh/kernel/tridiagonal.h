// Householder's reduction to a tridiagonal matrix, and the implicit QR iteration on that.
// The reduction starts at the top and QR deflates at the bottom, where small entries tend to end.
#pragma once

#include "declared/names.h"
#include "kernel/rotation.h"

namespace omf::op_eigh {

// The square of an entry that is eps^2 of the largest, and counts as zero.
template <class T>
constexpr T kNegligible =
    T(int64_t{1} << kTopExponent) * T(int64_t{1} << kTopExponent) *
    (Limits<T>::kEpsilon * Limits<T>::kEpsilon) * (Limits<T>::kEpsilon * Limits<T>::kEpsilon);

// Rows of n entries. Entry i of `beside` joins i and i + 1.
template <class B>
struct Tridiagonal {
  B diagonal, beside;
};

template <class B>
OMF_INLINE void mirror_lower_triangle(const B& a) {
  for (int32_t k = 0; k < a.rows - 1; ++k) {
    copy(a.row(k).right_of(k), a.column(k).below(k).transposed());
  }
}

template <class B>
OMF_INLINE B corner_after(const B& a, int32_t k) {
  return a.below(k).right_of(k);
}

// For a symmetric `a`. Reflection k is I - weight v v^T, with v left in row k past the diagonal.
template <class Group, class B>
OMF_INLINE void reduce(const Group& group, const B& a, const Tridiagonal<B>& t, const B& weights,
                       const B& spare) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  const int32_t n = a.rows;
  Corners<V> corners(group, a);
  for (int32_t k = 0; k < n - 2; ++k) {
    const B v = a.row(k).right_of(k), tail = v.right_of(0), w = spare.right_of(k);
    const V head = v(0, 0), rest = dot(tail, tail), length = sqrt(fma(head, head, rest));
    const auto reflects = rest > kNegligible<T>;
    const V image = select(head < T(0), length, -length);
    t.beside.set(0, k, select(reflects, image, head));
    divide(tail, select(reflects, head - image, T(1)));
    // From v as it was rounded, so that the reflection is orthogonal.
    const V weight = select(reflects, T(2) / (dot(tail, tail) + T(1)), T(0));
    weights.set(0, k, weight);
    fill(v.column(0), 1);

    const B corner = corner_after(a, k);
    corners.weigh(w, v, corner);
    multiply(w, weight);
    const B share = t.diagonal.column(0);
    share.set(0, 0, dot(w, v) * weight * T(0.5f));
    subtract_outer(w, share, v);
    corners.subtract(corner, v, w);
  }
  t.beside.set(0, n - 2, a(n - 2, n - 1));
  copy(t.diagonal, a.diagonal().transposed());
}

// Overwrites the reflections with the transpose of their product, from the last corner outwards.
template <class B>
OMF_INLINE void multiply_out(const B& a, const B& weights, const B& spare) {
  const int32_t n = a.rows;
  for (int32_t k = n - 1; k >= 0; --k) {
    const B v = a.row(k).right_of(k), w = spare.right_of(k), corner = corner_after(a, k);
    if (k < n - 2) {
      weigh_rows(w, v, corner.transposed());
      multiply(w, weights(0, k));
      subtract_outer(corner, w.transposed(), v);
    }
    fill(v, 0);
    fill(a.column(k).below(k), 0);
    fill(a.part(k, k, 1, 1), 1);
  }
}

// One QR step on rows 0 to `last`, in the `active` lanes. Where a lane's matrix splits, the bulge
// ends and a new one starts, so every lane can take the same path. The diagonal changes by
// corrections that cancel in pairs, which spares converged eigenvalues further rounding.
template <class Group, class B, class V = typename B::Value>
OMF_INLINE void chase_bulge(Group& group, const Tridiagonal<B>& t, const B& vectors, int32_t last,
                            const V& shift, const typename V::Mask& active) {
  using T = typename V::Scalar;
  V here = t.diagonal(0, 0), pivot = here - shift, correction = group.splat(0);
  V c = group.splat(1), s = c;
  auto was_joined = active;
  for (int32_t i = 0; i < last; ++i) {
    const V next = t.diagonal(0, i + 1), entry = t.beside(0, i);
    const auto joined = active & couples(entry, here, next, kNegligible<T>);
    const V bulge = s * entry, kept = c * entry;
    {
      const V square = fma(pivot, pivot, bulge * bulge), length = sqrt(square);
      const auto turns = joined & (square > Limits<T>::kMinNormal / Limits<T>::kEpsilon);
      if (i > 0) {
        t.beside.set(0, i - 1,
                     select(was_joined, select(turns, length, pivot), t.beside(0, i - 1)));
      }
      c = select(turns, pivot / length, T(1));
      s = select(turns, bulge / length, T(0));
    }
    renormalize(c, s);
    if (group.wants(out::kEigenvectors)) mix(vectors.row(i), vectors.row(i + 1), c, s, -s);

    here = here - correction;
    const V lever = fma(next - here, s, c * (kept + kept));
    correction = select(joined, s * lever, T(0));
    t.diagonal.set(0, i, here + correction);
    pivot = select(joined, fma(c, lever, -kept), next - shift);
    s = select(joined, s, T(1));
    here = next;
    was_joined = joined;
  }
  t.diagonal.set(0, last, here - correction);
  t.beside.set(0, last - 1, select(was_joined, pivot, t.beside(0, last - 1)));
}

// Leaves the eigenvalues in the diagonal. The shift is Wilkinson's, with which QR always converges.
template <class Group, class B>
OMF_INLINE void diagonalize_by_qr(Group& group, const Tridiagonal<B>& t, const B& vectors) {
  using V = typename B::Value;
  for (int32_t last = t.diagonal.columns - 1; last > 0; --last) {
    for (int32_t sweep = 0; sweep < kMaxSweeps; ++sweep) {
      V shift = t.diagonal(0, last);
      const V entry = t.beside(0, last - 1), before = t.diagonal(0, last - 1);
      const auto active = couples(entry, before, shift, kNegligible<typename V::Scalar>);
      if (!group.any(active)) break;
      shift = fma(entry / adjacent_side(entry, before, shift), entry, shift);
      chase_bulge(group, t, vectors, last, shift, active);
    }
  }
}

// Leaves the eigenvalues in t's diagonal, and the vectors in the rows of `a`.
template <class Group, class B>
OMF_INLINE void solve_by_qr(Group& group, const B& a, const Tridiagonal<B>& t, const B& spare) {
  const B weights = a.below(0).diagonal().transposed();  // the reduction has done with these
  reduce(group, a, t, weights, spare);
  const bool with_vectors = group.wants(out::kEigenvectors);
  if (with_vectors) multiply_out(a, weights, spare);
  const B vectors = with_vectors ? pack_rows(group, a) : a;
  diagonalize_by_qr(group, t, vectors);
  unpack_rows(vectors, a);
}

}  // namespace omf::op_eigh
