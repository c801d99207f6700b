// The NPU's way at a fixed order, which is traced into straight code.
//
// A large group nearly always holds a graded matrix, so all go by ratios and none needs a second
// solver. A test costs more than the rotations that it could skip, so there is one in each sweep.
#pragma once

#include "kernel/graded.h"
#include "omf/trace/group.h"

namespace omf::op_eigh {

using matrix::Traced, matrix::TracedBlock, matrix::TracedGroup;

template <class V>
struct Corners;  // only QR has them

inline Traced::Mask is_coupled(const TracedBlock& a) {
  auto found = ByRatios::matters(a(1, 0), a(0, 0), a(1, 1));
  for (int32_t q = 2; q < a.rows; ++q) {
    for (int32_t p = 0; p < q; ++p) found = found | ByRatios::matters(a(q, p), a(p, p), a(q, q));
  }
  return found;
}

inline void sweep(TracedGroup& group, const TracedBlock& a, const TracedBlock& vectors,
                  const Traced::Mask& is_patient) {
  for (int32_t q = 1; q < a.rows; ++q) {
    for (int32_t p = 0; p < q; ++p) {
      const Traced entry = a(q, p), first = a(p, p), second = a(q, q);
      auto [t, c] = ByRatios::turn(entry, first, second);
      auto active = ByRatios::matters(entry, first, second);
      if (a.rows > 2) active = active & ~(is_patient & swamps(a, p, q, t));
      turn_lines(group, a, vectors, active, p, q, entry, first, second, t, c);
    }
  }
}

// In place of solver.h's.
inline Traced diagonalize(TracedGroup& group, const TracedBlock& a, const TracedBlock& values,
                          const TracedBlock& vectors, const TracedBlock& /*spare*/) {
  const Traced beside = largest_beside_diagonal(group, a), top = max(beside, largest(a.diagonal()));
  const Traced shift = select(beside > 0, kTopGradedExponent<float> - matrix::exponent_of(top), 0);
  matrix::multiply_by(a, matrix::power_of_two(shift));
  const TracedBlock turns = group.block(a.rows, a.rows);
  matrix::fill_with_identity(turns);
  Traced sweeps_left = select(beside > 0, kMaxSweeps, 0);
  while (group.any(sweeps_left > 0)) {
    sweep(group, a, turns, sweeps_left > kMaxSweeps - ByRatios::kPatientSweeps);
    sweeps_left = select(is_coupled(a), sweeps_left - 1, 0);
  }
  copy(values, a.diagonal().transposed());
  copy(vectors, turns);
  return shift;
}

}  // namespace omf::op_eigh
