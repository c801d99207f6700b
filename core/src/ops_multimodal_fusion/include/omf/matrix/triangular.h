// One triangle T of a square block. Each `solve_` function replaces b by T^-1 b.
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

// c -= a b, in the lower triangle of c alone. A diagonal of ones is left out too.
template <class B>
OMF_INLINE void subtract_from_lower(const B& c, Diagonal diagonal, const B& a, const B& b) {
  for (int32_t i = 0; i < c.rows; ++i) {
    const int32_t width = i + (diagonal == Diagonal::kStored);
    subtract_product(c.part(i, 0, 1, width), a.row(i), b.part(0, 0, b.rows, width));
  }
}

}  // namespace omf::matrix
