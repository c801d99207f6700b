#include "poison.h"

#include <cstring>
#include <utility>
#include <vector>

#include "arithmetic.h"
#include "core.h"

namespace omf_sim {
namespace {

Taint first_of(Taint a, Taint b) { return a.bits ? a : b; }

// A bit that is known to be 0 decides an And alone, and a 1 an Or.
uint8_t undecided_bits(Op op, uint8_t a, uint8_t a_poison, uint8_t b, uint8_t b_poison) {
  if (op == Op::kAnd) return (a_poison | b_poison) & (a | a_poison) & (b | b_poison);
  if (op == Op::kOr) return (a_poison | b_poison) & (~a | a_poison) & (~b | b_poison);
  return a_poison | b_poison;
}

}  // namespace

uint8_t reader_of(const char* call, const char* role) {
  const auto found = std::ranges::find(run.readers, std::pair(call, role));
  const size_t number = found - run.readers.begin() + 1;
  if (number > UINT8_MAX) return 0;
  if (found == run.readers.end()) run.readers.emplace_back(call, role);
  return number;
}

void report_poison(const char* role, Taint taint) {
  if (!taint.reader) {
    return breach(Rule::kPoison, "%s holds poison: nothing has written it", role);
  }
  const auto [call, operand] = run.readers[taint.reader - 1];
  breach(Rule::kPoison, "%s holds poison, from unwritten bytes that %s first read as %s", role,
         call, operand);
}

Taint Vector::lane_taint(int lane, int width) const {
  for (int byte = lane * width; tainted && byte < (lane + 1) * width; ++byte) {
    if (taint_[byte].bits) return {UINT8_MAX, taint_[byte].reader};
  }
  return {};
}

Taint Vector::bit_taint(int bit) const {
  const Taint taint = byte_taint(bit / 8);
  return taint.bits >> bit % 8 & 1 ? Taint{UINT8_MAX, taint.reader} : Taint();
}

void Vector::set_lane_taint(int lane, int width, Taint taint) {
  if (tainted || taint.bits) std::fill_n(taints() + lane * width, width, taint);
}

void Vector::taint_bit(int bit, Taint taint) {
  if (!taint.bits) return;
  Taint& byte = taints()[bit / 8];
  byte = {uint8_t(byte.bits | 1 << bit % 8), first_of(byte, taint).reader};
}

void Vector::copy_lane(int lane, const Vector& from, int from_lane, int width) {
  std::memmove(bytes + lane * width, from.bytes + from_lane * width, width);
  for (int byte = 0; (tainted || from.tainted) && byte < width; ++byte) {
    taints()[lane * width + byte] = from.byte_taint(from_lane * width + byte);
  }
}

void spread_taint(const Instruction& instruction, Vector& dst, const Vector& src0,
                  const Vector& src1, int lanes) {
  const Op op = instruction.op;
  if (!reads_dst(op) && &dst != &src0 && &dst != &src1) dst.tainted = false;
  if (!dst.tainted && !src0.tainted && !src1.tainted) return;

  const int width = width_of(instruction.type), source_width = width_of(instruction.source_type);
  if (is_bitwise(op)) {
    for (int byte = 0; byte < lanes * width; ++byte) {
      const Taint a = src0.byte_taint(byte), b = src1.byte_taint(byte);
      dst.taints()[byte] = {undecided_bits(op, src0.bytes[byte], a.bits, src1.bytes[byte], b.bits),
                            first_of(a, b).reader};
    }
    return;
  }
  for (int lane = 0; lane < lanes; ++lane) {
    const Taint sources =
        first_of(src0.lane_taint(lane, source_width), src1.lane_taint(lane, source_width));
    dst.set_lane_taint(lane, width,
                       reads_dst(op) ? first_of(sources, dst.lane_taint(lane, width)) : sources);
  }
}

}  // namespace omf_sim
