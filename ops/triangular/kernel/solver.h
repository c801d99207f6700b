// T X = B, for one triangle T of A.
#pragma once

#include "declared/names.h"
#include "omf/matrix/substitution.h"

namespace omf::op_triangular {

struct Substitute {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using matrix::Diagonal;
    const bool is_upper = group.setting(setting::kIsUpper) != 0;
    const matrix::Triangle<typename Group::Matrix> t{
        group.wants(out::kCopy) ? group.read(in::kA) : group.read_triangle(in::kA, is_upper),
        is_upper, group.setting(setting::kHasOnes) ? Diagonal::kOnes : Diagonal::kStored};
    const auto b = group.read(in::kB);
    const bool spoils = group.setting(setting::kSpoils) != 0;
    group.write(out::kX, solve_in_any_units(group, t, matrix::Equation::kTriangular, b, spoils));
    group.write(out::kCopy, t.entries);
  }
};

}  // namespace omf::op_triangular
