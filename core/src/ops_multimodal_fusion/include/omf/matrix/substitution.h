// Triangular systems in any units: plain substitution, and then again in wide numbers for the
// columns in which something may have left the range.
#pragma once

#include "omf/matrix/triangular.h"
#include "omf/matrix/wide.h"

namespace omf::matrix {

// Nothing outside it is read.
template <class B>
struct Triangle {
  B entries;
  bool is_upper;
  Diagonal diagonal = Diagonal::kStored;

  OMF_INLINE Triangle transposed() const { return {entries.transposed(), !is_upper, diagonal}; }
  OMF_INLINE int32_t row_at(int32_t step) const {
    return is_upper ? entries.rows - 1 - step : step;
  }
};

// T x = b, or T T^T x = b.
enum class Equation { kTriangular, kGram };

namespace detail {

// Of the diagonal and the number 1.
template <class V>
struct DiagonalSizes {
  using T = typename V::Scalar;
  V least, greatest;
  V poison;  // 0, or NaN if an entry is not finite

  // Then, for a side of at least eps, what underflows is below rounding.
  OMF_INLINE typename V::Mask are_ordinary(Equation equation) const {
    constexpr T kRoot = T(kIsFloat<V> ? 0x1p51 : 0x1p450), kSpread = kRoot * kRoot;
    if (equation == Equation::kTriangular) return greatest <= least * kSpread;
    return (least * kRoot >= T(1)) & (greatest <= kRoot);
  }
};

template <class B, class V = typename B::Value>
OMF_INLINE DiagonalSizes<V> measure_diagonal(const Triangle<B>& t, const V& one) {
  using T = typename V::Scalar;
  DiagonalSizes<V> found{one, one, one * T(0)};
  for (int32_t k = 0; t.diagonal == Diagonal::kStored && k < t.entries.rows; ++k) {
    const V size = abs(t.entries(k, k));
    found.least = min(found.least, size);
    found.greatest = max(found.greatest, size);
    found.poison = fma(size, T(0), found.poison);
  }
  return found;
}

template <class B>
OMF_INLINE void substitute(const Triangle<B>& t, const B& x) {
  t.is_upper ? solve_upper(t.entries, t.diagonal, x) : solve_lower(t.entries, t.diagonal, x);
}

template <class B, class W>
OMF_INLINE void substitute_widely(const Triangle<B>& t, const W& x) {
  for (int32_t step = 0; step < x.rows; ++step) {
    const int32_t i = t.row_at(step);
    for (int32_t earlier = 0; earlier < step; ++earlier) {
      const int32_t j = t.row_at(earlier);
      auto entry = product(widened(t.entries(i, j)), x(j));
      entry = difference(x(i), entry, x.first.cancelled);
      x.set(i, 0, normalized(entry));
    }
    if (t.diagonal == Diagonal::kStored) divide(x.row(i), widened(t.entries(i, i)));
  }
}

// A system that is singular or not finite keeps its plain result, which is torch's.
template <class Group, class B, class V = typename B::Value>
OMF_SELDOM void redo_doubtful_columns(Group& group, const Triangle<B> t, Equation equation,
                                      const B b, const B x, const typename V::Mask is_ordinary) {
  using T = typename V::Scalar;
  const int32_t n = b.rows;
  V poison = group.splat(0);
  for (int32_t i = 0; i < n; ++i) {
    const B beside = t.is_upper ? t.entries.row(i).right_of(i) : t.entries.part(i, 0, 1, i);
    if (beside.columns > 0) poison = poison + zero_if_finite(beside);
    if (t.diagonal == Diagonal::kStored) {
      const V pivot = t.entries(i, i);
      poison = select(pivot == T(0), Limits<T>::kNan, fma(pivot, T(0), poison));
    }
  }
  const B lines[] = {group.block(n, 1), group.block(n, 1), group.block(n, 1)};
  for (int32_t j = 0; j < b.columns; ++j) {
    auto chosen = ~(is_ordinary & (zero_if_finite(x.column(j)) == T(0)));
    chosen = chosen & (poison + zero_if_finite(b.column(j)) == T(0));
    if (!group.any(chosen)) continue;
    fill(lines[0], 0);
    const auto column = wide_block(lines[0], lines[1], lines[2], chosen, kCancelledInSolution<T>);
    for (int32_t i = 0; i < n; ++i) column.set(i, 0, widened(b(i, j)));
    for (int32_t turn = 0; turn < (equation == Equation::kGram ? 2 : 1); ++turn) {
      substitute_widely(turn == 0 ? t : t.transposed(), column);
    }
    for (int32_t i = 0; i < n; ++i) x.set(i, j, select(chosen, rounded(column(i)), x(i, j)));
  }
}

}  // namespace detail

// Gives x as a new block, and takes `needs_of_substitution`. A diagonal entry that is 0 or infinite
// is divided by, as in LAPACK, or with `spoils` makes the whole result NaN.
template <class Group, class B>
OMF_INLINE B solve_in_any_units(Group& group, const Triangle<B>& t, Equation equation, const B& b,
                                bool spoils) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  const B x = group.block(b.rows, b.columns), units = group.block(1, b.columns);
  copy(x, b);
  const bool is_raised = raise_tiny_columns(group, x, units);

  const Triangle<B> last = equation == Equation::kGram ? t.transposed() : t;
  if (equation == Equation::kGram) detail::substitute(t, x);
  detail::substitute(last, x);
  if (is_raised) multiply_columns(x, units);

  const auto diagonal = detail::measure_diagonal(t, group.splat(1));
  const auto is_ordinary = diagonal.are_ordinary(equation);
  const V overflow = zero_if_finite(x.row(last.row_at(x.rows - 1)));  // made from all other rows
  if (group.any(~(is_ordinary & (overflow + diagonal.poison == T(0))))) {
    detail::redo_doubtful_columns(group, t, equation, b, x, is_ordinary);
    if (spoils)
      multiply(x, select(diagonal.least == T(0), Limits<T>::kNan, diagonal.poison + T(1)));
  }
  return x;
}

}  // namespace omf::matrix
