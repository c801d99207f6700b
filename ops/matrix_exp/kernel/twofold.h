// Numbers of twice the precision, as the sum of two, and the operations on blocks of them.
#pragma once

#include "omf/matrix/block.h"

namespace omf::op_matrix_exp {

template <class V>
struct Twofold {
  V hi, lo;
};

template <class V>
OMF_INLINE Twofold<V> normalized(const V& large, const V& small) {
  V hi = large + small;
  return {hi, small - (hi - large)};
}

template <class V>
OMF_INLINE Twofold<V> operator+(const Twofold<V>& a, const Twofold<V>& b) {
  V sum = a.hi + b.hi, of_b = sum - a.hi;
  return normalized(sum, (a.hi - (sum - of_b)) + (b.hi - of_b) + (a.lo + b.lo));
}

template <class V>
OMF_INLINE Twofold<V> operator+(const Twofold<V>& a, typename V::Scalar b) {
  return a + Twofold<V>{splat(a.hi, b), splat(a.hi, 0)};
}

// It is left for a sum to normalize.
template <class V>
OMF_INLINE Twofold<V> operator*(const Twofold<V>& a, const Twofold<V>& b) {
  Sum<V> product = two_product(a.hi, b.hi);
  return {product.hi, fma(a.hi, b.lo, fma(a.lo, b.hi, product.lo))};
}

template <class V>
OMF_INLINE Twofold<V> fma(const Twofold<V>& a, const Twofold<V>& b, const Twofold<V>& c) {
  return a * b + c;
}

template <class V>
OMF_INLINE Twofold<V> select(const typename V::Mask& mask, const Twofold<V>& a,
                             const Twofold<V>& b) {
  return {select(mask, a.hi, b.hi), select(mask, a.lo, b.lo)};
}

template <class V>
OMF_INLINE V rounded(const Twofold<V>& x) {
  return x.hi;
}

template <class V>
OMF_INLINE V rounded(const V& x) {
  return x;
}

template <class Place>
struct TwofoldPlace {
  using Value = Twofold<typename Place::Value>;
  Place hi, lo;

  OMF_INLINE TwofoldPlace operator+(int32_t entries) const { return {hi + entries, lo + entries}; }
  OMF_INLINE Value load() const { return {hi.load(), lo.load()}; }
  OMF_INLINE void store(const Value& value) const {
    hi.store(value.hi);
    lo.store(value.lo);
  }
};

template <class Place>
using TwofoldBlock = matrix::Block<TwofoldPlace<Place>>;

// From two blocks of one layout.
template <class Place>
OMF_INLINE TwofoldBlock<Place> joined(const matrix::Block<Place>& hi,
                                      const matrix::Block<Place>& lo) {
  return {{hi.first, lo.first}, hi.rows, hi.columns, hi.down, hi.across};
}

template <class Place>
OMF_INLINE matrix::Block<Place> high_part(const TwofoldBlock<Place>& a) {
  return {a.first.hi, a.rows, a.columns, a.down, a.across};
}

template <class Place>
OMF_INLINE matrix::Block<Place> low_part(const TwofoldBlock<Place>& a) {
  return {a.first.lo, a.rows, a.columns, a.down, a.across};
}

template <class Place>
OMF_INLINE void fill(const TwofoldBlock<Place>& a, typename Place::Value::Scalar value) {
  fill(high_part(a), value);
  fill(low_part(a), 0);
}

// By a power of two.
template <class Place>
OMF_INLINE void multiply(const TwofoldBlock<Place>& a, const typename Place::Value& power) {
  multiply(high_part(a), power);
  multiply(low_part(a), power);
}

template <class Place, class W = typename TwofoldPlace<Place>::Value>
OMF_INLINE W dot(const TwofoldBlock<Place>& x, const TwofoldBlock<Place>& y) {
  W sum = x(0, 0) * y(0, 0);
  for (int32_t k = 1; k < x.columns; ++k) sum = fma(x(0, k), y(0, k), sum);
  return sum;
}

template <class Place>
OMF_SELDOM void add_product(const TwofoldBlock<Place> c, const TwofoldBlock<Place> a,
                            const TwofoldBlock<Place> b) {
  for (int32_t i = 0; i < c.rows; ++i) {
    for (int32_t k = 0; k < a.columns; ++k) {
      auto weight = a(i, k);
      for (int32_t j = 0; j < c.columns; ++j) c.set(i, j, fma(weight, b(k, j), c(i, j)));
    }
  }
}

// power / divisor, in the precision of the block, for a power of two.
template <class Place, class V>
OMF_INLINE V quotient_for(const matrix::Block<Place>&, const V& power, typename V::Scalar divisor) {
  return power * (1 / divisor);
}

template <class Place, class V>
OMF_INLINE Twofold<V> quotient_for(const TwofoldBlock<Place>&, const V& power,
                                   typename V::Scalar divisor) {
  using T = typename V::Scalar;
  const T inverse = 1 / divisor;
  Sum<V> one = two_product(splat(power, inverse), splat(power, divisor));
  return {power * inverse, (T(1) - one.hi - one.lo) * inverse * power};
}

// to = from * factor, where `from` is plain.
template <class B>
OMF_INLINE void set_scaled(const B& to, const B& from, const typename B::Value& factor) {
  if constexpr (B::Value::kOnTile) {
    copy(to, from);
    multiply(to, factor);
  } else {
    for (int32_t i = 0; i < to.rows; ++i) {
      for (int32_t j = 0; j < to.columns; ++j) to.set(i, j, from(i, j) * factor);
    }
  }
}

template <class Place, class V>
OMF_INLINE void set_scaled(const TwofoldBlock<Place>& to, const matrix::Block<Place>& from,
                           const Twofold<V>& factor) {
  for (int32_t i = 0; i < to.rows; ++i) {
    for (int32_t j = 0; j < to.columns; ++j) {
      to.set(i, j, Twofold<V>{from(i, j), splat(factor.hi, 0)} * factor);
    }
  }
}

}  // namespace omf::op_matrix_exp
