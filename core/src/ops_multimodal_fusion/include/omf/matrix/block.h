// A view of a matrix in lanes. Each back end adds these, all of which take empty blocks too:
//   fill(a, scalar), copy(to, from)
//   add(a, v), multiply(a, v), divide(a, v)   every entry, by one value in each lane
//   subtract_outer(a, column, row)            a -= column row
//   add_product(c, a, b), subtract_product(c, a, b)   c += a b, c -= a b; c overlaps neither
//   prefers_outer_products(a)                 whether subtract_outer is the quicker way to factor a
//   dot(x, y)                                 of two rows with entries
//   weigh_rows(y, x, a)                       y = x a, for rows x and y with entries
//   largest(a)                                the largest absolute value, of a block with entries
//   swap_rows(a, k, other, first)             row k and, in each lane, row `other`, if that is at
//                                             least `first`. The block must not be transposed
// and, on values:
//   exponent_of(x)                            floor(log2 |x|); -bias for zero and subnormals
//   two_to(e)                                 for a whole e with a normal result
#pragma once

#include <cstdint>

#include "omf/formula.h"

namespace omf::matrix {

// A Place is where one entry lies: it has `+ entries`, load() and store(value).
template <class Place>
struct Block {
  using Value = typename Place::Value;

  Place first;
  int32_t rows, columns;
  int32_t down, across;  // in entries

  OMF_INLINE Place place(int32_t i, int32_t j = 0) const { return first + (i * down + j * across); }
  OMF_INLINE Value operator()(int32_t i, int32_t j = 0) const { return place(i, j).load(); }
  OMF_INLINE void set(int32_t i, int32_t j, const Value& value) const { place(i, j).store(value); }

  OMF_INLINE Block part(int32_t i, int32_t j, int32_t height, int32_t width) const {
    return {height > 0 && width > 0 ? place(i, j) : first, height, width, down, across};
  }
  OMF_INLINE Block above(int32_t i) const { return part(0, 0, i, columns); }
  OMF_INLINE Block below(int32_t i) const { return part(i + 1, 0, rows - i - 1, columns); }
  OMF_INLINE Block right_of(int32_t j) const { return part(0, j + 1, rows, columns - j - 1); }
  OMF_INLINE Block row(int32_t i) const { return part(i, 0, 1, columns); }
  OMF_INLINE Block column(int32_t j) const { return part(0, j, rows, 1); }
  OMF_INLINE Block diagonal() const {
    return {first, rows < columns ? rows : columns, 1, down + across, 1};
  }
  OMF_INLINE Block transposed() const { return {first, columns, rows, across, down}; }
};

template <class B>
OMF_INLINE void fill_with_identity(const B& a) {
  fill(a, 0);
  fill(a.diagonal(), 1);
}

// +0 for a finite matrix, and NaN for any other. It overwrites rows as long as a column and a row.
template <class B, class V = typename B::Value>
OMF_INLINE V zero_if_finite(const B& a, const B& zeros, const B& sums) {
  fill(zeros, 0);
  weigh_rows(sums, zeros, a);
  return dot(sums, sums) + typename V::Scalar(0);
}

// The same for a small block, or one line, with no room to overwrite.
template <class B, class V = typename B::Value>
OMF_INLINE V zero_if_finite(const B& a) {
  using T = typename V::Scalar;
  if constexpr (V::kOnTile) return largest(a) * T(0);  // the NPU's Max keeps NaN
  V sum = splat(a(0, 0), T(0));
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) sum = fma(a(i, j), T(0), sum);
  }
  return sum;
}

// One value in each lane, as an output.
template <class Group>
OMF_INLINE void write_value(Group& group, int output, const typename Group::Value& value) {
  if (!group.wants(output)) return;
  const auto block = group.block(1, 1);
  block.set(0, 0, value);
  group.write(output, block);
}

}  // namespace omf::matrix
