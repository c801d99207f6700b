// exp(A) = exp(A / 2^s)^(2^s), from Taylor's series, with each lane's own count s.
//
// A diagonal entry near 1 is carried as its difference from 1. Otherwise a slow rate would be
// rounded away wherever a large entry forces a large s. So more squarings than needed do no harm.
#pragma once

#include "kernel/jet.h"
#include "kernel/twofold.h"

namespace omf::op_matrix_exp {

// Up to this norm, the series and its derivative are right to a rounding at this degree.
constexpr float kMaxNorm = 0.75f;
template <class V>
constexpr int kDegree = kIsFloat<V> ? 9 : 17;  // odd, and its factorial is exact
constexpr int kMoreForTwofold = 3;             // squarings, with which it has twice the digits

// The exponential of a * scale, squared `count` times. The derivatives are as if the directions
// were divided by 2^count too.
template <class B, int kParts>
struct Problem {
  Jet<B, kParts> a;
  typename B::Value scale, count;
};

// Blocks of the precision in use. The result is left in x.
template <class W, int kParts>
struct Work {
  Jet<W, kParts> x, next, square;
  W excess;  // a row: x's diagonal, less 1
};

template <class J>
OMF_INLINE void exchange(J& a, J& b) {
  const J old = a;
  a = b;
  b = old;
}

template <class W, class B, int kParts, class T>
OMF_INLINE void set_term(const Jet<W, kParts>& to, const Problem<B, kParts>& problem, T divisor) {
  set_scaled(to[0], problem.a[0], quotient_for(to[0], problem.scale, divisor));
  for (int p = 1; p < inputs_of(kParts); ++p) {
    set_scaled(to[p], problem.a[p], quotient_for(to[0], splat(problem.scale, 1), divisor));
  }
  if constexpr (kParts == 4) fill(to[3], 0);
}

template <class Group, class W, int kParts>
OMF_INLINE void set_square(const Group& group, const Jet<W, kParts>& to, const Jet<W, kParts>& x) {
  for (int p = 0; p < kParts; ++p) fill(to[p], 0);
  add_product_of_jets(group, to, x, x);
}

// By Horner's rule in the square.
template <class Group, class W, class B, int kParts>
OMF_INLINE void sum_series(const Group& group, Work<W, kParts>& work,
                           const Problem<B, kParts>& problem) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  const int32_t n = work.x.value.rows;
  T factorial = 1;
  for (int k = 2; k <= kDegree<V>; ++k) factorial *= T(k);
  set_term(work.x, problem, T(1));
  set_square(group, work.square, work.x);
  set_term(work.x, problem, factorial);
#pragma GCC unroll 1
  for (int k = kDegree<V>; k > 1; k -= 2) {
    const auto even = quotient_for(work.excess, splat(problem.scale, 1), factorial / T(k));
    for (int32_t i = 0; i < n; ++i) work.x.value.set(i, i, work.x.value(i, i) + even);
    factorial /= T(k * (k - 1));
    set_term(work.next, problem, factorial);
    add_product_of_jets(group, work.next, work.square, work.x);
    exchange(work.x, work.next);
  }
  for (int32_t i = 0; i < n; ++i) {
    work.excess.set(0, i, work.x.value(i, i));
    work.x.value.set(i, i, work.excess(0, i) + T(1));
  }
}

// Sets `next` to the square of x, and the row `returns` to what each diagonal entry gained from
// the other entries.
template <class Group, class W, class B, int kParts>
OMF_INLINE void square_once(const Group& group, const Work<W, kParts>& work, const B& returns) {
  using T = typename B::Value::Scalar;
  const W x = work.x.value, next = work.next.value;
  set_square(group, work.next, work.x);
  for (int32_t i = 0; i < x.rows; ++i) {
    auto own = x(i, i);
    fill(x.part(i, i, 1, 1), 0);
    auto gained = dot(x.row(i), x.column(i).transposed());
    x.set(i, i, own);
    returns.set(0, i, abs(rounded(gained)));
    auto old = work.excess(0, i), excess = fma(old, old, gained) + (old + old);
    const auto is_near_one = abs(rounded(excess)) < T(0.5f);
    work.excess.set(0, i, select(is_near_one, excess, next(i, i) + T(-1)));
    next.set(i, i, select(is_near_one, excess + T(1), next(i, i)));
  }
  for (int p = 1; p < kParts; ++p) {
    multiply(work.next[p], splat(returns(0, 0), p == 3 ? T(0.25f) : T(0.5f)));
  }
}

// Once a line mixes with others, as in a rotation or a Markov chain, each squaring doubles its
// error, until it decays. `errors` has that of each line, in roundings, and this gives the worst.
// It reads only what a change of units leaves as it is.
template <class W, class B, class V = typename B::Value>
OMF_INLINE V grow_errors(const B& errors, const B& returns, const W& x) {
  using T = typename V::Scalar;
  const int32_t n = x.rows;
  V size = splat(returns(0, 0), 1), worst = splat(size, 0);
  for (int32_t i = 0; i < n; ++i) size = max(size, abs(rounded(x(i, i))));
  for (int32_t i = 0; i < n; ++i) {
    V cancelled = returns(0, i) / size;
    V fresh = max(cancelled * cancelled, min(returns(0, i) * T(n), T(1)));
    V error = min(max(fresh, errors(0, i) * T(2)), Limits<T>::kMax);
    errors.set(0, i, error);
    worst = max(error * min(abs(rounded(x(i, i))) * T(n), T(1)), worst);
  }
  return worst;
}

template <class W, class Mask>
OMF_INLINE void take_where(const Mask& mask, const W& to, const W& from) {
  for (int32_t i = 0; i < to.rows; ++i) {
    for (int32_t j = 0; j < to.columns; ++j) to.set(i, j, select(mask, from(i, j), to(i, j)));
  }
}

// With `estimates`, it gives the error in roundings, and otherwise 0. `rows` has two spare ones.
template <class Group, class W, class B, int kParts, class V = typename B::Value>
OMF_INLINE V scale_and_square(Group& group, Work<W, kParts>& work,
                              const Problem<B, kParts>& problem, const B& rows, bool estimates) {
  using T = typename V::Scalar;
  const B returns = rows.row(0), errors = rows.row(1);
  V error = group.splat(0);
  sum_series(group, work, problem);
  fill(errors, 0);
  for (int32_t done = 0; group.any(problem.count > T(done)); ++done) {
    square_once(group, work, returns);
    const auto goes_on = problem.count > T(done);
    if (estimates) {
      V worst = grow_errors(errors, returns, work.next.value);
      error = select(goes_on & (worst > error), worst, error);
    }
    if (group.any(~goes_on)) {
      for (int p = 0; p < kParts; ++p) take_where(goes_on, work.x[p], work.next[p]);
    } else {
      exchange(work.x, work.next);
    }
  }
  return error;
}

// Replaces the result in those lanes by one from twice the precision, or by NaN if even that has
// under three digits. It takes over two jets, and four new ones and four rows from the group.
template <class Group, class B, int kParts, class Mask>
OMF_INLINE void redo_twofold(Group& group, const Problem<B, kParts>& problem,
                             const Work<B, kParts>& spare, const Mask& lanes) {
  using V = typename B::Value;
  using T = typename V::Scalar;
  const int32_t n = spare.x.value.rows;
  const B room = group.block(4 * kParts * n, n), rows = group.block(4, n);
  const B first = room.above(n), second = room.part(kParts * n, 0, n, n);
  const B third = room.part(2 * kParts * n, 0, n, n), fourth = room.part(3 * kParts * n, 0, n, n);
  Work<decltype(joined(room, room)), kParts> work{{joined(spare.next.value, spare.square.value)},
                                                  {joined(first, second)},
                                                  {joined(third, fourth)},
                                                  joined(rows.row(2), rows.row(3))};
  const Problem<B, kParts> finer{problem.a, problem.scale * (T(1) / (1 << kMoreForTwofold)),
                                 select(lanes, problem.count + T(kMoreForTwofold), T(0))};
  const V error = scale_and_square(group, work, finer, rows, true);
  constexpr T kMaxError = T(0x1p-8f) / Limits<T>::kEpsilon / Limits<T>::kEpsilon;
  const B found = high_part(work.x.last());
  multiply(found, select(error > kMaxError, Limits<T>::kNan, group.splat(1)));
  take_where(lanes, spare.x.last(), found);
}

}  // namespace omf::op_matrix_exp
