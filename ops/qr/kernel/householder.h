// Householder's reflections, with LAPACK's signs. Each acts on the rows of a block.
//
// Each back end adds to block.h's operations:
//   place_of_size(row, size)   of the first entry past the row's head with that absolute value
//   swap_columns(a, other)     column 0 and, in each lane, column `other`
#pragma once

#include "declared/names.h"
#include "omf/matrix/scaling.h"

namespace omf::op_qr {

// Whether a sum of squares has neither overflowed nor lost digits to underflow.
template <class V>
OMF_INLINE auto is_sound(const V& sum) {
  using Of = Limits<typename V::Scalar>;
  constexpr auto kLeast = Of::kMinNormal / Of::kEpsilon / Of::kEpsilon;
  return (sum > kLeast) & (sum <= Of::kMax);
}

// The shift after which numbers up to `top` can be reflected and summed. It is 0 for most.
template <class V>
OMF_INLINE V shift_into_range(const V& top) {
  using Of = Limits<typename V::Scalar>;
  return matrix::shift_into(matrix::exponent_of(top), -Of::kMantissaBits,
                            Of::kExponentBias - Of::kMantissaBits - 1);
}

// Shifts each row into range, and notes the shifts. False if all are 0.
template <class Group, class B>
OMF_SELDOM bool shift_rows_into_range(Group& group, const B a, const B shifts) {
  using V = typename Group::Value;
  V sum = group.splat(0);
  for (int32_t i = 0; i < a.rows; ++i) {
    const V shift = shift_into_range(largest(a.row(i)));
    shifts.set(0, i, shift);
    sum = sum + abs(shift);
  }
  if (!group.any(sum > typename V::Scalar(0))) return false;
  for (int32_t i = 0; i < a.rows; ++i) matrix::shift_all(a.row(i), shifts(0, i));
  return true;
}

// I - weight v^T v, which takes a row to (image, 0, ..., 0).
template <class V>
struct Reflection {
  V weight, image;
};

// Replaces the row by v, which begins with 1. A row that needs no reflection gets the weight 0.
template <class Group, class B, class V = typename Group::Value>
OMF_SELDOM Reflection<V> make_reflection(Group& group, const B v) {
  using T = typename V::Scalar;
  const B tail = v.right_of(0);
  const V given = v(0, 0);
  v.set(0, 0, group.splat(1));
  if (tail.columns == 0) return {group.splat(0), given};

  V head = given, unit = group.splat(1), rest = dot(tail, tail), sum = fma(head, head, rest);
  auto reflects = is_sound(rest) & is_sound(sum);
  if (group.any(~reflects)) {
    const V top = largest(tail);
    const V exponent = select(reflects, T(0), matrix::normal_exponent(max(top, abs(head))));
    const V scale = matrix::two_to(-exponent);
    reflects = ~((top == T(0)) & (rest == T(0)));  // NaN spreads
    multiply(tail, scale);
    head = head * scale;
    unit = matrix::two_to(exponent);
    sum = fma(head, head, dot(tail, tail));
  }
  const V length = sqrt(sum), image = select(head < T(0), length, -length), gap = head - image;
  divide(tail, select(reflects, gap, T(1)));  // a reciprocal would spoil an exchange of two rows
  return {select(reflects, -gap / image, T(0)), select(reflects, image * unit, given)};
}

// Reflects each row of `a`. It may overwrite as many entries of `spare` as there are rows.
template <class B>
OMF_INLINE void reflect(const B& a, const B& v, const typename B::Value& weight, const B& spare) {
  if (a.rows == 0) return;
  const B shares = spare.part(0, 0, 1, a.rows);
  weigh_rows(shares, v, a.transposed());
  multiply(shares, weight);
  subtract_outer(a, shares.transposed(), v);
}

// A group that is alone overloads these two.
template <class Group>
OMF_INLINE int32_t rows_at_once(const Group&, int32_t rows) {
  return rows;
}

template <class Group, class B>
OMF_INLINE void write_rows(Group& group, int output, const B& rows, int32_t /*first*/) {
  group.write(output, rows);
}

// The QR factors of the matrix whose columns are the rows of `a`, in its place. Step k leaves its
// v in row k from the diagonal on, and a row of R in column k below that.
template <class B>
struct Reflectors {
  B a, weights, images, places, spare;
  int32_t count;
  uint64_t exchanges = 0;  // a bit for each step at which some lane has exchanged equations

  template <class Group>
  OMF_INLINE static Reflectors of(Group& group, const B& a) {
    const int32_t count = a.rows < a.columns ? a.rows : a.columns;
    const int32_t longer = a.rows + a.columns - count;
    const int32_t sides = group.task().inputs[in::kB].columns;
    const B lines = group.block(3, count);
    return {a,
            lines.row(0),
            lines.row(1),
            lines.row(2),
            group.block(1, longer > sides ? longer : sides),
            count};
  }

  static_assert(kMaxColumns <= 64);

  OMF_INLINE B vector(int32_t k) const { return a.row(k).right_of(k - 1); }

  OMF_INLINE void apply(int32_t k, const B& rows) const {
    reflect(rows.right_of(k - 1), vector(k), weights(0, k), spare);
  }

  // Puts the heaviest equation first where step k would spill its rounding into a much lighter one.
  // That keeps the digits of weighted problems, but not LAPACK's signs.
  template <class Group>
  OMF_INLINE void lead_with_heaviest(Group& group, int32_t k) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const V top = largest(vector(k));
    const auto is_light = abs(a(k, k)) * T(16) < top;
    if (!group.any(is_light)) return;
    places.set(0, k, select(is_light, place_of_size(vector(k), top), T(0)));
    exchanges |= uint64_t(1) << k;
    exchange(k, a);
  }

  OMF_INLINE void exchange(int32_t k, const B& rows) const {
    if (exchanges >> k & 1) swap_columns(rows.right_of(k - 1), places(0, k));
  }

  template <class Group>
  OMF_INLINE void step(Group& group, int32_t k) const {
    const auto reflection = make_reflection(group, vector(k));
    weights.set(0, k, reflection.weight);
    images.set(0, k, reflection.image);
    apply(k, a.below(k));
  }

  template <class Group>
  OMF_SELDOM void write_q(Group& group) const {
    if (!group.wants(out::kQ)) return;
    const int32_t total = group.task().outputs[out::kQ].rows;
    const B room = group.block(rows_at_once(group, total), a.columns);
    for (int32_t first = 0; first < total; first += room.rows) {
      const int32_t end = first + room.rows < total ? first + room.rows : total;
      const B q = room.above(end - first);
      fill(q, 0);
      fill(q.right_of(first - 1).diagonal(), 1);
      for (int32_t k = (end < count ? end : count) - 1; k >= 0; --k) {
        apply(k, k > first ? q.below(k - first - 1) : q);
      }
      for (int32_t k = count - 1; k >= 0; --k) exchange(k, q);
      write_rows(group, out::kQ, q, first);
    }
  }

  // Ends the reflections' use. Below its diagonal, R still holds their vectors.
  OMF_INLINE B take_r() const {
    copy(a.diagonal(), images.transposed());
    return a.transposed().above(count);
  }
};

}  // namespace omf::op_qr
