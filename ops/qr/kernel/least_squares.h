// The shortest x that minimises |A x - b|, by the complete orthogonal factors A P = Q [T 0; 0 0] Z.
#pragma once

#include "kernel/rank.h"
#include "omf/matrix/triangular.h"

namespace omf::op_qr {

// Z, which folds R's columns past the rank into the triangle before them. Each lane has its own
// rank, so a row of `z` has a place for one column of the triangle and then all of R's, of which
// those within the rank are zero. A lane of full rank is left as it is.
template <class B>
struct LeastNorm {
  using V = typename B::Value;
  using T = typename V::Scalar;
  B z, weights, spare;

  // Also makes the equations past the rank say that their unknown is 0.
  template <class Group>
  OMF_SELDOM void fold(Group& group, const B& r, const B& x, const V& rank) {
    const B rest = z.right_of(0);
    copy(rest, r);
    for (int32_t k = 0; k < r.rows; ++k) {
      const V keeps = select(rank > T(k), group.splat(1), T(0));
      multiply(rest.column(k), T(1) - keeps);
      multiply(rest.row(k), keeps);
      multiply(x.row(k), keeps);
      r.set(k, k, select(rank > T(k), r(k, k), T(1)));
    }
    while (z.rows > 0 && !group.any(rank >= T(z.rows))) z = z.above(z.rows - 1);
    for (int32_t k = z.rows - 1; k >= 0; --k) {
      const B own = r.column(k).above(k + 1), place = z.column(0).above(k + 1);
      copy(place, own);
      const auto reflection = make_reflection(group, z.row(k));
      reflect(z.above(k), z.row(k), reflection.weight, spare);
      weights.set(0, k, reflection.weight);
      copy(own.above(k), place.above(k));
      own.set(k, 0, reflection.image);
    }
  }

  template <class Group>
  OMF_SELDOM void unfold(Group& group, const B& x) const {
    const B moved = group.block(x.columns, z.columns), place = moved.column(0).transposed();
    fill(moved, 0);
    for (int32_t k = 0; k < z.rows; ++k) {
      copy(place, x.row(k));
      reflect(moved, z.row(k), weights(0, k), spare);
      copy(x.row(k), place);
    }
    const B minus_one = spare.column(0);
    fill(minus_one, -1);
    for (int32_t j = 0; j < x.rows; ++j) {
      subtract_outer(x.row(j), minus_one, moved.column(j + 1).transposed());
    }
  }
};

// Without b, it solves for the columns of Q.
struct LeastSquares {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using B = typename Group::Matrix;
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const B a = group.read(in::kA);
    const V shift = shift_into_range(largest(a));
    bool is_scaled = group.any(~(shift == T(0)));
    if (is_scaled) matrix::shift_all(a, shift);

    auto factors = Reflectors<B>::of(group, a);
    const int32_t p = factors.count, sides = group.task().outputs[out::kX].columns;
    const B pivots = group.block(1, a.rows);
    for (int32_t k = 0; k < p; ++k) {
      pivots.set(0, k, pivot(group, factors, k));
      factors.lead_with_heaviest(group, k);
      factors.step(group, k);
    }
    factors.write_q(group);

    const B x = group.block(a.rows, sides), shifts = group.block(1, sides);
    fill(x, 0);
    if (group.has(in::kB)) {
      const B b = group.read(in::kB).transposed();
      is_scaled |= shift_rows_into_range(group, b, shifts);
      for (int32_t k = 0; k < p; ++k) factors.exchange(k, b);
      for (int32_t k = 0; k < p; ++k) factors.apply(k, b);
      copy(x.above(p), b.transposed().above(p));
    } else {
      fill(x.diagonal(), 1);
      fill(shifts, 0);
    }

    const B r = factors.take_r();
    const V finish =
        matrix::zero_if_finite(r.transposed(), factors.spare.part(0, 0, 1, a.rows), factors.images);
    const V rank = select(finish == T(0), find_rank(group, r, rcond_of<T>(group.task())), T(0));
    matrix::write_value(group, out::kRank, rank);
    if (sides == 0) return;

    substitute(group, factors, r, x, rank);
    for (int32_t k = p - 1; k >= 0; --k) swap_rows(x, k, pivots(0, k), k + 1);
    spoil_whole_columns(x, pivots, factors.spare);
    for (int32_t j = 0; is_scaled && j < sides; ++j) {
      matrix::shift_all(x.column(j), shift - shifts(0, j));
    }
    add(x, finish);  // which also turns -0 into 0
    group.write(out::kX, x);
  }

 private:
  template <class T>
  OMF_INLINE static T rcond_of(const matrix::Task& task) {
    const matrix::Operand& a = task.inputs[in::kA];
    T given = task.real.narrow;
    if constexpr (sizeof(T) > sizeof(float))
      given = __builtin_bit_cast(T, task.real.bits_of_double);
    // Anything above 1 keeps a single column, and in gelsy so does NaN.
    if (task.real.is_given) return given < T(2) ? given : T(2);
    return Limits<T>::kEpsilon * T(a.rows > a.columns ? a.rows : a.columns);
  }

  template <class Group, class B, class V>
  OMF_INLINE static void substitute(Group& group, const Reflectors<B>& factors, const B& r,
                                    const B& x, const V& rank) {
    LeastNorm<B> least_norm{group.block(r.rows, r.columns + 1), factors.weights, factors.spare};
    const bool has_choice = group.any(rank < typename V::Scalar(r.columns));
    if (has_choice) least_norm.fold(group, r, x, rank);
    matrix::solve_upper(r.part(0, 0, r.rows, r.rows), matrix::Diagonal::kStored, x.above(r.rows));
    if (has_choice) least_norm.unfold(group, x);
  }

  // A column with an inf becomes NaN, as it would if a neighbour's rank had made it unfold.
  template <class B>
  OMF_INLINE static void spoil_whole_columns(const B& x, const B& line, const B& spare) {
    const B zeros = line.part(0, 0, 1, x.rows), sums = spare.part(0, 0, 1, x.columns);
    fill(zeros, 0);
    weigh_rows(sums, zeros, x);
    subtract_outer(x, zeros.transposed(), sums);
  }
};

}  // namespace omf::op_qr
