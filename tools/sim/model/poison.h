// Poison: the bits of the Unified Buffer whose value the kernel never decided.
//
// Computing with poison is harmless, and gives poison. It is a fault only where it could change
// what the kernel does: in global memory, in a scalar or in an address.
#pragma once

#include <algorithm>

#include "omf_sim/model.h"

namespace omf_sim {

// Of one byte.
struct Taint {
  uint8_t bits = 0;    // those that are poison
  uint8_t reader = 0;  // the call that first read it, as reader_of() numbers them
};

uint8_t reader_of(const char* call, const char* role);
// The fault, for an operand `role` that may hold no poison.
void report_poison(const char* role, Taint taint);

// One repeat's worth of values on their way through a call.
struct Vector {
  static constexpr int kBytes = 256;

  // For writing. Most vectors hold no poison, and never need their taints set.
  Taint* taints() {
    if (!tainted) std::fill_n(taint_, kBytes, Taint());
    tainted = true;
    return taint_;
  }
  // Only of a vector that is tainted.
  const Taint* taints_at(int byte) const { return taint_ + byte; }
  Taint byte_taint(int byte) const { return tainted ? taint_[byte] : Taint(); }
  // A lane is all poison if any of its bits is.
  Taint lane_taint(int lane, int width) const;
  Taint bit_taint(int bit) const;
  void set_lane_taint(int lane, int width, Taint taint);
  void taint_bit(int bit, Taint taint);
  void copy_lane(int lane, const Vector& from, int from_lane, int width);

  alignas(32) char bytes[kBytes] = {};
  bool tainted = false;

 private:
  Taint taint_[kBytes];
};

// Sets the poison of `dst` as the instruction will leave it. Call it before computing the values.
void spread_taint(const Instruction& instruction, Vector& dst, const Vector& src0,
                  const Vector& src1, int lanes);

}  // namespace omf_sim
