// Gives a group of matrices the outputs that are wanted: by plain elimination, and then again in
// wide numbers for those where that is in doubt.
#pragma once

#include "declared/names.h"
#include "kernel/doubts.h"
#include "kernel/expansion.h"
#include "kernel/wide_elimination.h"

namespace omf::op_lu {

// What a call asks for.
struct Request {
  bool is_adjugate, needs_determinant, inverts, has_sides, has_given_factors, is_transposed;
};

// The blocks of a group. Without a right side or a solution, b or x has no columns.
template <class B>
struct System : Request {
  B lu, b, pivots, x;
  B original;  // A, unless its factors were given
};

// The results that are not blocks.
template <class V>
struct Findings {
  V info;
  Product<V> det;
};

// The tests that every group takes. `overflow` is NaN where x is not finite.
template <class V>
OMF_INLINE typename V::Mask is_sure(const PivotSizes<V>& sizes, const V& overflow) {
  return sizes.are_in_range() & sizes.are_alike() & (overflow == typename V::Scalar(0));
}

// Whether a column of x is in doubt because of its own right side.
template <class B, class V = typename B::Value>
OMF_INLINE typename V::Mask has_left_the_range(const System<B>& system, int32_t j) {
  using T = typename V::Scalar;
  const auto overflows = ~(zero_if_finite(system.x.column(j)) == T(0));
  if (system.b.columns == 0) return overflows;
  return overflows & (zero_if_finite(system.b.column(j)) == T(0));
}

// Solves for column j again, and gives x the answer in the lanes `wanted`.
template <class B, class W, class V = typename B::Value>
OMF_INLINE void redo_column(const System<B>& system, const W& lu, const W& column, int32_t j,
                            const Product<V>& det, const typename V::Mask& wanted) {
  using T = typename V::Scalar;
  for (int32_t i = 0; i < column.rows; ++i) {
    const V side = system.b.columns > 0 ? system.b(i, j) : splat(det.mantissa, T(i == j ? 1 : 0));
    column.set(i, 0, widened(side));
  }
  if (!system.is_transposed) permute(system.pivots, column, system.has_given_factors);
  substitute(lu, system.is_transposed, column);
  if (system.is_transposed) permute_back(system.pivots, column);
  for (int32_t i = 0; i < column.rows; ++i) {
    Wide<V> entry = column(i);
    if (system.is_adjugate) {
      entry.hi = entry.hi * det.mantissa;
      entry.exponent = entry.exponent + det.exponent;
    }
    system.x.set(i, j, select(wanted, rounded(entry), system.x(i, j)));
  }
}

// Replaces the results that are in doubt. A matrix that is not finite keeps the plain ones, which
// are torch's.
template <class Group, class B, class V>
OMF_SELDOM Findings<V> settle_doubts(Group&& group, const System<B> system,
                                     const PivotSizes<V> sizes, Findings<V> found) {
  using T = typename V::Scalar;
  const B a = system.has_given_factors ? system.lu : system.original, x = system.x;
  if constexpr (!V::kOnTile) {
    if (!system.has_given_factors) group.read_into(in::kA, system.original);
  }
  const int32_t side = a.rows > a.columns ? a.rows : a.columns;
  const B lines[] = {group.block(side, 1), group.block(side, 1), group.block(side, 1)};

  auto is_doubtful = ~sizes.are_in_range();
  V slack = group.splat(4);
  if (!system.has_given_factors) {
    const Kept<V> kept = judge_factors(a, system.lu, system.pivots, lines[0].above(a.rows));
    is_doubtful = is_doubtful | ~(sizes.are_alike() | (kept.pivots & kept.rows));
    // A user who gets the pivots expects LAPACK's, unless those make the matrix look singular.
    if (group.setting(setting::kKeepsLapacksPivots))
      slack = select(kept.pivots, -kExponentOfZero, slack * T(3));
  }
  auto chosen = is_doubtful;
  for (int32_t j = 0; j < x.columns; ++j) chosen = chosen | has_left_the_range(system, j);
  const V poison = zero_if_finite(a);
  chosen = chosen & (poison == T(0));
  // An inf or NaN anywhere in A reaches U's diagonal, but dividing by inf leaves no trace in x.
  if (!group.wants(out::kInfo) && !system.has_given_factors) multiply(x, poison + T(1));
  if (!group.any(chosen)) return found;

  const auto lu =
      wide_block(system.lu, system.original, group.block(a.rows, a.columns), chosen, kCancelled<T>);
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) lu.set(i, j, widened(a(i, j)));
  }
  if (!system.has_given_factors) {
    found.info = select(chosen, factor_widely(lu, system.pivots, slack, lines), found.info);
  }
  if (system.is_adjugate) make_invertible(lu);
  if (system.needs_determinant) {
    const Product<V> det = determinant(lu, system.pivots);
    found.det.mantissa = select(chosen, det.mantissa, found.det.mantissa);
    found.det.exponent = select(chosen, det.exponent, found.det.exponent);
  }
  const auto column = wide_block(lines[0], lines[1], lines[2], chosen, kCancelledInSolution<T>);
  for (int32_t j = 0; j < x.columns; ++j) {
    redo_column(system, lu, column, j, found.det,
                chosen & (is_doubtful | has_left_the_range(system, j)));
  }
  if (!system.has_given_factors && !system.is_adjugate) {
    multiply(x, select(chosen & (found.info > T(0)), Limits<T>::kNan, group.splat(1)));
  }
  for (int32_t i = 0; group.wants(out::kFactors) && i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) lu.set(i, j, {rounded(lu(i, j)), slack, slack});
  }
  return found;
}

// Fills x, and returns NaN in the lanes where it is not finite.
template <class B, class V>
OMF_INLINE V solve_plainly(const System<B>& system, const Product<V>& det) {
  const B x = system.x;
  copy(x.part(0, 0, x.rows, system.b.columns), system.b);
  if (system.is_transposed) {  // never an inverse
    substitute(system.lu, true, x);
    permute_back(system.pivots, x);
    return zero_if_finite(x);
  }
  if (system.b.columns == 0) {
    fill_with_permutation(system.pivots, x.part(0, 0, x.rows, x.rows));
  } else {
    system.has_given_factors ? permute(system.pivots, x, true) : permute(system.pivots, x, false);
  }
  substitute(system.lu, false, x);
  if (!system.is_adjugate) return zero_if_finite(x.row(0));  // which is made from all others
  multiply(x, det.mantissa);
  matrix::shift_all(x, det.exponent);
  return zero_if_finite(x);
}

template <class Group, class V>
OMF_INLINE void write_sign_and_logarithm(Group& group, const Product<V>& det) {
  using T = typename V::Scalar;
  constexpr T kLn2 = T(0.6931471805599453094);
  const V size = abs(det.mantissa);
  matrix::write_value(group, out::kLogabsdet, fma(det.exponent, kLn2, log(size)));
  // Routed calls, which alone want factors, give NaN the sign 0, as torch does.
  const V neither = group.wants(out::kFactors) ? group.splat(0) : size;
  matrix::write_value(
      group, out::kSign,
      select(det.mantissa > T(0), T(1), select(det.mantissa < T(0), T(-1), neither)));
}

// `expanded` holds the determinant, or NaN where it is not yet known.
template <class Group, class B, class V>
OMF_INLINE void eliminate(Group& group, const B& a, const V& largest_entry, const B& expanded,
                          const Request request) {
  const B original = group.block(a.rows, a.columns);
  const B b = request.has_sides ? group.read(in::kB) : group.block(a.rows, 0);
  const B pivots =
      request.has_given_factors ? group.read(in::kPivots) : group.block(a.diagonal().rows, 1);
  const B x = group.block(a.rows, request.inverts ? a.rows : b.columns);
  const System<B> system{request, a, b, pivots, x, original};

  Findings<V> found{largest_entry, {largest_entry, largest_entry}};
  if (request.has_given_factors) {
    add(pivots, group.splat(-1));
  } else {
    if constexpr (V::kOnTile) copy(original, a);  // the CPU can read it again
    found.info = factor(group, a, pivots);
  }
  if (request.needs_determinant) found.det = determinant(a, pivots);

  const PivotSizes<V> sizes = measure_pivots(a, largest_entry);
  const B units = group.block(1, b.columns);
  const bool is_raised = matrix::raise_tiny_columns(group, b, units);
  const V overflow = x.columns > 0 ? solve_plainly(system, found.det) : group.splat(0);
  if (is_raised) matrix::multiply_columns(x, units), matrix::multiply_columns(b, units);
  const bool has_doubts = group.any(~is_sure(sizes, overflow));
  if (has_doubts)
    found = settle_doubts(group.of_any_order(), System<B>{request, a, b, pivots, x, original},
                          PivotSizes<V>{sizes.least, sizes.greatest, largest_entry}, found);

  if (x.columns > 0) group.write(request.is_adjugate ? out::kCofactors : out::kX, x);
  if (request.needs_determinant && group.wants(out::kSign))
    write_sign_and_logarithm(group, found.det);
  if (request.needs_determinant && group.wants(out::kDet)) {
    const V det = matrix::shifted(found.det.mantissa, found.det.exponent);
    matrix::write_value(group, out::kDet, select(expanded(0) == expanded(0), expanded(0), det));
  }
  matrix::write_value(group, out::kInfo, found.info);
  if (!group.wants(out::kFactors)) return;
  group.write(out::kFactors, a);
  add(pivots, group.splat(1));
  group.write(out::kPivots, pivots);
}

struct Solver {
  static bool is_quicker_alone(const matrix::Task& task) { return task.inputs[in::kA].rows > 4; }

  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto a = group.read(in::kA), expanded = group.block(1, 1);
    const V largest_entry = largest(a);
    if (group.wants(out::kDet) && (a.rows == 2 || a.rows == 3)) {
      const Expansion<V> quick = expand(a, largest_entry);
      expanded.set(0, 0, select(quick.is_sure, quick.det, Limits<T>::kNan));
      if (!group.wants(out::kFactors) && !group.any(~quick.is_sure)) {
        return group.write(out::kDet, expanded);
      }
    } else if (group.wants(out::kDet)) {
      fill(expanded, Limits<T>::kNan);
    }

    const bool is_adjugate = group.wants(out::kCofactors), has_sides = group.has(in::kB);
    const bool is_inverse = group.wants(out::kX) && !has_sides;
    if constexpr (!V::kOnTile) {  // at a fixed order, every size of an inverse is a constant
      if (prefers_outer_products(a) && is_inverse) {
        return eliminate(group, a, largest_entry, expanded,
                         {false, false, true, false, false, false});
      }
    }
    eliminate(group, a, largest_entry, expanded,
              {is_adjugate, is_adjugate || group.wants(out::kDet) || group.wants(out::kSign),
               is_adjugate || is_inverse, has_sides, group.has(in::kPivots),
               group.setting(setting::kSolvesTranspose) != 0});
  }
};

}  // namespace omf::op_lu
