// Moves of whole lanes within registers, doubts included, with no checks.
#pragma once

#include <algorithm>
#include <cstring>

#include "reg_function.h"

namespace omf_sim::reg {

inline constexpr Register kZeros;

// What a pair of registers holds, or the most that one instruction moves.
struct Pair {
  alignas(32) uint8_t bytes[2 * kBytes];
  Doubt doubts[2 * kBytes];
};

template <class To, class From>
void move_bytes(To& to, int at, const From& from, int from_at, int count) {
  std::memmove(to.bytes + at, from.bytes + from_at, count);
  std::memmove(to.doubts + at, from.doubts + from_at, count * sizeof(Doubt));
}

// Of a value computed from these bytes.
inline Doubt doubt_of(const Register& value, int at = 0, int count = kBytes) {
  Doubt doubt = 0;
  for (int i = 0; i < count; ++i) doubt = std::max(doubt, value.doubts[at + i]);
  return doubt & kPoisonBits ? doubt | kPoisonBits : doubt;
}

inline void add_doubt(Register& value, int at, int count, Doubt doubt) {
  for (int i = at; i < at + count; ++i) value.doubts[i] = std::max(value.doubts[i], doubt);
}

// A doubt about any byte of a source's lane holds for the result's whole lane.
void inherit_doubts(Register& result, int width, const Register& src);

inline uint64_t lane_at(const Register& value, int at, int width) {
  uint64_t bits = 0;
  std::memcpy(&bits, value.bytes + at, width);
  return bits;
}

inline void set_lane(Register& value, int at, int width, uint64_t bits) {
  std::memcpy(value.bytes + at, &bits, width);
}

// Element `first` of `source` is the first that counts.
template <class Source>
Register spread_out(Spread spread, const Source& source, int first = 0) {
  const auto [width, repeat, step, pads] = spread;
  Register result;
  if (repeat == 1 && step == 1) {
    move_bytes(result, 0, source, first * width, kBytes);
    return result;
  }
  for (int lane = 0; lane < kBytes / width; lane += pads ? repeat : 1) {
    move_bytes(result, lane * width, source, (first + lane / repeat * step) * width, width);
  }
  return result;
}

// The lowest mask bit of each lane decides.
Register choose(int width, const Register& if_set, const Register& if_clear, const Register& mask);
Pair alternate(int width, const Register& even, const Register& odd);
// A byte for each bit of the first `count` bytes from `at`.
Pair expand_bits(const Register& packed, int at, int count);
// A bit for every `step`th byte.
Register gather_bits(const Register& mask, int step);

}  // namespace omf_sim::reg
