// The gradient in A, from its two factors: one triangle of minus their product.
#pragma once

#include "declared/names.h"
#include "omf/matrix/triangular.h"

namespace omf::op_triangular {

struct PullBack {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using matrix::Diagonal;
    const auto left = group.read(in::kLeft), right = group.read(in::kRight);
    const auto of_a = group.block(left.rows, left.rows);
    const Diagonal diagonal =
        group.setting(setting::kHasOnes) ? Diagonal::kOnes : Diagonal::kStored;
    fill(of_a, 0);
    if (group.setting(setting::kIsUpper)) {
      subtract_from_lower(of_a.transposed(), diagonal, right.transposed(), left.transposed());
    } else {
      subtract_from_lower(of_a, diagonal, left, right);
    }
    group.write(out::kOfA, of_a);
  }
};

}  // namespace omf::op_triangular
