// Matrices whose lines are in unlike units, such as the covariance of metres and pascals.
//
// QR errs by a few eps of the largest entry, which can be more than a small eigenvalue. Jacobi by
// squares has no such error, but gives up on entries far down the range. Jacobi by ratios takes
// both.
#pragma once

#include "kernel/jacobi.h"
#include "omf/matrix/scaling.h"

namespace omf::op_eigh {

// Where this is 0 a matrix is its own answer, and scaling it could lose its smallest entries.
template <class Group, class B, class V = typename Group::Value>
OMF_INLINE V largest_beside_diagonal(Group& group, const B& a) {
  V beside = group.splat(0);
  for (int32_t k = 1; k < a.rows; ++k) beside = max(beside, largest(a.part(k, 0, 1, k)));
  return beside;
}

// Whether an entry is well above what its two on the diagonal would allow a definite matrix.
template <class B, class V>
OMF_INLINE typename V::Mask is_far_from_definite(const B& a, const V& shift) {
  using T = typename V::Scalar;
  V excess = splat(shift, T(0));
  for (int32_t i = 1; i < a.rows; ++i) {
    const V own = matrix::shifted(a(i, i), shift) * T(4);
    for (int32_t j = 0; j < i; ++j) {
      const V entry = matrix::shifted(a(i, j), shift);
      excess = max(excess, entry * entry - abs(own * matrix::shifted(a(j, j), shift)));
    }
  }
  return excess > T(0);
}

// Lanes with a small line: its diagonal entry is small, and its others are at most an eighth of the
// largest, as a definite matrix's then are. A small diagonal entry alone is common, and harmless.
// `shift` brings the largest entry to 2^kTopExponent.
template <class Group, class B, class V = typename Group::Value>
OMF_INLINE typename V::Mask find_graded(Group& group, const B& a, const V& largest_entry,
                                        const V& shift) {
  using T = typename V::Scalar;
  const bool by_qr = a.rows > kMaxJacobiOrder;
  V share = group.splat(by_qr ? T(0x1p-7f) : T(0x1p-10f)), least = abs(a(0, 0));
  for (int32_t i = 1; i < a.rows; ++i) least = min(least, abs(a(i, i)));
  auto found = least < largest_entry * share;
  if (!group.any(found)) return found;

  if (!by_qr) share = select(is_far_from_definite(a, shift), share, T(0x1p-50f));
  const V small = largest_entry * share;
  V least_line = largest_entry;
  for (int32_t i = 0; i < a.rows; ++i) {
    const V line = largest(a.row(i));
    least_line = select((abs(a(i, i)) < small) & (line > T(0)), min(least_line, line), least_line);
  }
  return least_line * T(8) < largest_entry;
}

template <class Group, class B, class Mask>
OMF_SELDOM void diagonalize_graded(Group& group, const B a, const B vectors, const Mask lanes) {
  diagonalize_by_jacobi<ByRatios>(group, a, vectors, lanes);
}

}  // namespace omf::op_eigh
