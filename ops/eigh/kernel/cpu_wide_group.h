// What Jacobi and QR ask of a group, for lanes of any type.
#pragma once

#include "kernel/cpu_rows.h"

namespace omf::op_eigh {

struct WideGroup {
  bool wants_vectors;
  bool holds_one = false;

  bool wants(int) const { return wants_vectors; }
  OMF_INLINE bool any(const auto& mask) const { return matrix::any_lane(mask); }
  double splat(double value) const { return value; }
};

OMF_INLINE bool is_alone(const WideGroup& group) { return group.holds_one; }

}  // namespace omf::op_eigh
