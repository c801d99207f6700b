// A matrix with its derivatives. Part p is differentiated along each direction whose bit is set in
// p, so a jet has 1, 2 or 4 parts, and the last is the one that is asked for.
#pragma once

#include "omf/matrix/block.h"

namespace omf::op_matrix_exp {

// The parts lie one after another.
template <class B, int kParts>
struct Jet {
  B value;

  OMF_INLINE B operator[](int p) const {
    return {value.first + p * value.rows * value.rows, value.rows, value.rows, value.rows, 1};
  }
  OMF_INLINE B last() const { return (*this)[kParts - 1]; }
};

template <int kParts, class Group>
OMF_INLINE Jet<typename Group::Matrix, kParts> new_jet(Group& group, int32_t n) {
  return {group.block(kParts * n, n).above(n)};
}

// The matrix and the directions, which are the first parts of its jet. The fourth is zero.
OMF_INLINE constexpr int inputs_of(int parts) { return parts < 3 ? parts : 3; }

// A group may overload this, for blocks that it multiplies in a way of its own.
template <class Group, class B>
OMF_INLINE void add_product_in(const Group&, const B& c, const B& a, const B& b) {
  add_product(c, a, b);
}

// By the product rule.
template <class Group, class B, int kParts>
OMF_INLINE void add_product_of_jets(const Group& group, const Jet<B, kParts>& c,
                                    const Jet<B, kParts>& a, const Jet<B, kParts>& b) {
  for (int p = 0; p < kParts; ++p) {
    for (int q = 0; q <= p; ++q) {
      if ((q & p) == q) add_product_in(group, c[p], a[q], b[p - q]);
    }
  }
}

}  // namespace omf::op_matrix_exp
