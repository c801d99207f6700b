// Numbers with twice the digits of a lane's type and no limit to their range, and blocks of them.
// An operation takes about 50 plain ones.
#pragma once

#include "omf/matrix/scaling.h"

namespace omf::matrix {

// (hi + lo) 2^exponent, where |hi| is about 1, or else 0 with an exponent far below any other.
template <class V>
struct Wide {
  V hi, lo, exponent;
};

constexpr float kExponentOfZero = -4e6f;  // the sum of two is still exact

template <class V>
OMF_INLINE Wide<V> normalized(const V& hi, const V& lo, const V& exponent) {
  using T = typename V::Scalar;
  const V own = normal_exponent(hi), scale = two_to(-own);
  return {hi * scale, lo * scale, select(hi == T(0), T(kExponentOfZero), exponent + own)};
}

// A subnormal number takes both steps.
template <class V>
OMF_INLINE Wide<V> widened(const V& x) {
  const V zero = splat(x, typename V::Scalar(0));
  const Wide<V> once = normalized(x, zero, zero);
  return normalized(once.hi, zero, once.exponent);
}

template <class V>
OMF_INLINE V rounded(const Wide<V>& x) {
  return shifted(x.hi, x.exponent);
}

// The results below are not normalized: on the NPU, that waits until their operands' tiles are
// free.
template <class V>
OMF_INLINE Wide<V> normalized(const Wide<V>& x) {
  const V hi = x.hi + x.lo;
  return normalized(hi, x.lo - (hi - x.hi), x.exponent);
}

template <class V>
OMF_INLINE Wide<V> product(const Wide<V>& a, const Wide<V>& b) {
  const Sum<V> high = two_product(a.hi, b.hi);
  return {high.hi, fma(a.hi, b.lo, fma(a.lo, b.hi, high.lo)), a.exponent + b.exponent};
}

template <class V>
OMF_INLINE Wide<V> quotient(const Wide<V>& a, const Wide<V>& b) {
  const V first = a.hi / b.hi;
  const Sum<V> back = two_product(first, b.hi);
  const V rest = (a.hi - back.hi) - back.lo + a.lo - first * b.lo;
  return {first, rest / b.hi, a.exponent - b.exponent};
}

// hi + lo in units of 2^exponent, or a negligible number where it is far below that.
template <class V>
OMF_INLINE Sum<V> aligned(const Wide<V>& x, const V& exponent) {
  using T = typename V::Scalar;
  const V scale = two_to(max(x.exponent - exponent, T(-3 * Limits<T>::kMantissaBits)));
  return {x.hi * scale, x.lo * scale};
}

// What cancels to below this share of its terms is taken for exactly 0. That is a million times
// what one step leaves of a true zero, which later steps magnify, and at most an eighth of eps.
template <class T>
constexpr T kCancelled = T(sizeof(T) == 4 ? 0x1p-26 : 0x1p-70);
// In a solution, more is kept: what is left can be its largest entry, in other units.
template <class T>
constexpr T kCancelledInSolution = T(sizeof(T) == 4 ? 0x1p-38 : 0x1p-78);

// Knuth's exact sum of the high parts, and a plain one of the rest.
template <class V>
OMF_INLINE Wide<V> difference(const Wide<V>& a, const Wide<V>& b, typename V::Scalar cancelled) {
  using T = typename V::Scalar;
  const V exponent = max(a.exponent, b.exponent);
  const Sum<V> x = aligned(a, exponent), y = aligned(b, exponent);
  const V hi = x.hi - y.hi;
  V lo = x.hi - hi;
  lo = (x.hi - (hi + lo)) + (lo - y.hi);
  lo = lo + (x.lo - y.lo);
  const auto is_left = ~(abs(hi + lo) <= cancelled);
  return {select(is_left, hi, T(0)), select(is_left, lo, T(0)), exponent};
}

// The high parts may lie in a block of plain results, which stay in the lanes that are not
// `chosen`.
template <class Place>
struct WidePlace {
  using Lane = typename Place::Value;
  using Value = Wide<Lane>;
  Place hi, lo, exponent;
  const typename Lane::Mask* chosen;
  typename Lane::Scalar cancelled;

  OMF_INLINE WidePlace operator+(int32_t entries) const {
    return {hi + entries, lo + entries, exponent + entries, chosen, cancelled};
  }
  OMF_INLINE Value load() const { return {hi.load(), lo.load(), exponent.load()}; }
  OMF_INLINE void store(const Value& x) const {
    hi.store(select(*chosen, x.hi, hi.load()));
    lo.store(x.lo);
    exponent.store(x.exponent);
  }
};

template <class Place>
using WideBlock = Block<WidePlace<Place>>;

// Of three blocks with one shape and layout.
template <class Place>
OMF_INLINE WideBlock<Place> wide_block(const Block<Place>& hi, const Block<Place>& lo,
                                       const Block<Place>& exponents,
                                       const typename Place::Value::Mask& chosen,
                                       typename Place::Value::Scalar cancelled) {
  return {{hi.first, lo.first, exponents.first, &chosen, cancelled},
          hi.rows,
          hi.columns,
          hi.down,
          hi.across};
}

// One part of every entry.
template <class Place>
OMF_INLINE Block<Place> parts_of(const WideBlock<Place>& a, const Place& first) {
  return {first, a.rows, a.columns, a.down, a.across};
}

// The operations of omf/matrix/block.h that elimination and substitution use.

template <class Place>
OMF_SELDOM void divide(const WideBlock<Place> a, const Wide<typename Place::Value> divisor) {
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) {
      const auto entry = quotient(a(i, j), divisor);
      a.set(i, j, normalized(entry));
    }
  }
}

template <class Place>
OMF_SELDOM void subtract_outer(const WideBlock<Place> a, const WideBlock<Place> column,
                               const WideBlock<Place> row) {
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) {
      auto entry = product(column(i), row(0, j));
      entry = difference(a(i, j), entry, a.first.cancelled);
      a.set(i, j, normalized(entry));
    }
  }
}

template <class Place, class V>
OMF_SELDOM void swap_rows(const WideBlock<Place> a, int32_t k, const V other, int32_t first) {
  const V row = select(*a.first.chosen, other, typename V::Scalar(k));
  const Place parts[] = {a.first.hi, a.first.lo, a.first.exponent};
  for (const Place& part : parts) swap_rows(parts_of(a, part), k, row, first);
}

}  // namespace omf::matrix
