// The time of a vector function, from the vendor's tables of throughput and of dual issue.
#pragma once

#include "arithmetic.h"

namespace omf_sim::reg {

// Cycles on the arithmetic units and on the buffer's ports. An instruction that can issue in
// pairs counts half.
struct Time {
  double arithmetic = 0, loads = 0, stores = 0;
  bool is_paired = false;

  constexpr double unpaired() const { return is_paired ? 2 * arithmetic : arithmetic; }
};
constexpr Time paired(double cycles) { return {cycles / 2, 0, 0, true}; }

// clang-format off
constexpr Time kPaired = paired(1), kPairedSlow = paired(2);
constexpr Time kAlone{1}, kMaskFromBits{4}, kPermute{4}, kUnsqueeze{4}, kSqueeze{5}, kHistogram{8};
constexpr Time kLoad{0, 1}, kDoubleLoad{0, 2}, kScatteredLoad{0, 4};
constexpr Time kStore{0, 0, 1}, kDoubleStore{0, 0, 2}, kScatteredStore{0, 0, 2};
// clang-format on

// No figure is published for what the vendor does in software, such as 64-bit lanes and the
// precise modes. That counts as the plain instruction.
constexpr Time time_of(Op op, Type to, Type from) {
  if (is_approximate(op)) return paired(to == Type::kHalf ? 8 : 4);
  switch (op) {
    case Op::kAdd:
    case Op::kSub:
    case Op::kMul:
    case Op::kMulAddDst:
    case Op::kAbs:
    case Op::kNeg:
      return is_real(to) ? kPaired : kPairedSlow;
    case Op::kCast:
      return is_real(to) && is_real(from) && to != from ? kPaired : kPairedSlow;
    default:
      return kPaired;
  }
}

// The ports work beside the arithmetic. In a cycle they read twice, or read once and write once.
constexpr double cycles_of(Time time) {
  const double ports = time.stores > time.loads ? time.stores : (time.loads + time.stores) / 2;
  return time.arithmetic > ports ? time.arithmetic : ports;
}

}  // namespace omf_sim::reg
