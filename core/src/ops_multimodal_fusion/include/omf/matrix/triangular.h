// Substitution: each function replaces b by T^-1 b, for one triangle T of a square block.
#pragma once

#include "omf/matrix/block.h"

namespace omf::matrix {

enum class Diagonal { kStored, kOnes };

// A back end may have a quicker way for its blocks.
template <class B>
OMF_INLINE bool substitutes_in_spans(const B&, bool, bool, const B&) {
  return false;
}

template <class B>
OMF_INLINE void solve_lower(const B& t, Diagonal diagonal, const B& b) {
  if (substitutes_in_spans(t, false, diagonal == Diagonal::kStored, b)) return;
  for (int32_t k = 0; k < t.rows; ++k) {
    if (diagonal == Diagonal::kStored) divide(b.row(k), t(k, k));
    subtract_outer(b.below(k), t.column(k).below(k), b.row(k));
  }
}

template <class B>
OMF_INLINE void solve_upper(const B& t, Diagonal diagonal, const B& b) {
  if (substitutes_in_spans(t, true, diagonal == Diagonal::kStored, b)) return;
  for (int32_t k = t.rows - 1; k >= 0; --k) {
    if (diagonal == Diagonal::kStored) divide(b.row(k), t(k, k));
    subtract_outer(b.above(k), t.column(k).above(k), b.row(k));
  }
}

}  // namespace omf::matrix
