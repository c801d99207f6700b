// The reverse rule of _derivatives.py, which explains it, for where no further derivative is taken.
// On batches of small matrices torch's operators take thirty times as long as the decomposition.
#pragma once

#include "declared/names.h"
#include "kernel/cpu_rows.h"

namespace omf::op_eigh {

// The thresholds here are those of core's _matrix/ties.py: this is the multiple in `rounding`.
template <class T>
constexpr T kRounding = 8 * Limits<T>::kEpsilon;

template <class B, class V = typename B::Value>
OMF_INLINE V half_gap(const B& values, int32_t i, int32_t j) {
  using T = typename V::Scalar;
  return values(0, j) * T(0.5) - values(0, i) * T(0.5);
}

// Sets x_ij = x_ji to (x_ij - x_ji) / (2 (w_j - w_i)), as `adjust` leaves it.
template <class B, class Adjust, class V = typename B::Value>
OMF_INLINE void turn_pairs(const B& x, const B& values, Adjust adjust) {
  for (int32_t j = 0; j < x.rows; ++j) {
    for (int32_t i = 0; i < j; ++i) {
      const V gap = half_gap(values, i, j), skew = (x(i, j) - x(j, i)) * typename V::Scalar(0.25);
      const V turn = adjust(skew / gap, skew, gap, i, j);
      x.set(i, j, turn);
      x.set(j, i, turn);
    }
  }
}

// The same, but 0 for a close pair of one group whose skew is noise, and NaN at any other tie.
template <class B, class V = typename B::Value>
OMF_SELDOM void turn_pairs_near_ties(const B x, const B vectors, const B given, const B rows,
                                     const B spare, const V largest) {
  using T = typename V::Scalar;
  constexpr T kEpsilon = Limits<T>::kEpsilon, kTiny = Limits<T>::kMinNormal;
  const int32_t n = x.rows;
  const B values = rows.row(0), groups = rows.row(2);
  const B roots = spare.row(0), errors = spare.row(1), noise = spare.row(2);
  for (int32_t i = 0; i < n; ++i) {
    V diagonal(0);
    for (int32_t j = 0; j < n; ++j)
      diagonal = fma(vectors(i, j) * vectors(i, j), abs(values(0, j)), diagonal);
    roots.set(0, i, sqrt(diagonal));
  }
  for (int32_t j = 0; j < n; ++j) {
    V root(0), size(0);
    for (int32_t i = 0; i < n; ++i) {
      root = fma(abs(vectors(i, j)), roots(0, i), root);
      size = size + abs(given(i, j));
    }
    errors.set(0, j, min(root * root * T(32), largest) * kRounding<T> + kTiny);
    noise.set(0, j, size * (T(4.5) * kEpsilon));
  }
  const V of_largest = largest * (kEpsilon / 4) * T(16 + n);
  turn_pairs(x, values, [&](const V& turn, const V& skew, const V& gap, int32_t i, int32_t j) {
    const V of_own = max(abs(values(0, i)), abs(values(0, j))) * (192 * kEpsilon);
    const auto tied = gap < min(of_own, of_largest) + kTiny;
    const auto idle = (gap < errors(0, i) + errors(0, j)) & (groups(0, i) == groups(0, j)) &
                      (abs(skew) <= noise(0, i) + noise(0, j));
    return select(idle, V(0), select(tied, V(Limits<T>::kNan), turn));
  });
}

struct Gradient {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto vectors = group.read(in::kVectors), given = group.read(in::kOfVectors);
    const int32_t n = vectors.rows;
    const auto rows = group.read(in::kRows), values = rows.row(0), slopes = rows.row(1);
    const auto x = group.block(n, n), spare = group.block(3, n);

    for (int32_t i = 0; i < n; ++i) weigh_rows(x.row(i), vectors.column(i).transposed(), given);
    const V largest = max(abs(values(0, 0)), abs(values(0, n - 1)));
    const V max_error = largest * kRounding<T> + Limits<T>::kMinNormal;
    bool has_close = false;
    for (int32_t j = 1; j < n; ++j)
      has_close |= group.any(half_gap(values, j - 1, j) < max_error + max_error);
    if (has_close) {
      turn_pairs_near_ties(x, vectors, given, rows, spare, largest);
    } else {
      turn_pairs(x, values, [](const V& turn, const auto&...) { return turn; });
    }
    for (int32_t j = 0; j < n; ++j) x.set(j, j, slopes(0, j));

    for (int32_t i = 0; i < n; ++i) weigh_rows(given.row(i), vectors.row(i), x);
    for (int32_t j = 0; j < n; ++j) {
      for (int32_t i = 0; i <= j; ++i) {
        V entry = dot(given.row(i), vectors.row(j));
        x.set(i, j, entry);
        x.set(j, i, entry);
      }
    }
    group.write(out::kGradient, x);
  }
};

}  // namespace omf::op_eigh
