// An operand of a mask/repeat/stride call: eight blocks a repeat, some of whose bytes take part.
#pragma once

#include <cstring>

#include "arithmetic.h"
#include "core.h"

namespace omf_sim {

inline Numerics numerics() { return {core.setting.arch, core.setting.perturbs, core.saturates()}; }

inline void check_count(int64_t count) {
  if (count < 1) fail("the count must be at least 1; got %ld", count);
}

using LaneBits = unsigned __int128;

inline LaneBits first_lanes(int count) { return ~LaneBits{0} >> (128 - count); }

// Checks the repeat count and the mask of a call with `lanes` lanes a repeat.
inline LaneBits active_lanes(const Repeats& repeats, int lanes) {
  check_range("the repeat count", repeats.count, 1, 255);
  if (!repeats.lanes.bits) {
    check_range("the mask", repeats.lanes.count, 1, lanes);
    return first_lanes(repeats.lanes.count);
  }
  const LaneBits bits = LaneBits{repeats.lanes.bits[1]} << 64 | repeats.lanes.bits[0];
  if (!bits || bits > first_lanes(lanes)) fail("the mask must pick some of the %d lanes", lanes);
  return bits;
}

struct Strided {
  Strided() = default;
  Strided(const char* role, const Local& tensor, Stride stride, int width, LaneBits lanes,
          int64_t repeats)
      : role(role), first(tensor.address / kBlock), stride(stride) {
    for (int byte = 0; lanes; byte += width, lanes >>= 1) {
      if (!(lanes & 1)) continue;
      masks[byte / kBlock] |= ((1u << width) - 1) << byte % kBlock;
      blocks = byte / kBlock + 1;
    }
    span = (block(repeats - 1, blocks - 1) - first + 1) * kBlock;
    core.check(role, tensor, span - __builtin_clz(masks[blocks - 1]));
  }

  int64_t block(int64_t repeat, int index) const {
    return first + repeat * stride.repeat + index * stride.block;
  }

  bool meets(const Strided& other) const {
    return first * kBlock < other.first * kBlock + other.span &&
           other.first * kBlock < first * kBlock + span;
  }

  void load(int64_t repeat, char* lanes) const {
    for (int i = 0; i < blocks; ++i) {
      if (!masks[i]) continue;
      std::memcpy(lanes + i * kBlock, core.read_block(role, block(repeat, i), masks[i]), kBlock);
    }
  }

  void store(int64_t repeat, const char* lanes) const {
    for (int i = 0; i < blocks; ++i, lanes += kBlock) {
      if (!masks[i]) continue;
      char* target = core.write_block(block(repeat, i), masks[i]);
      if (masks[i] == ~0u) {
        std::memcpy(target, lanes, kBlock);
        continue;
      }
      for (uint32_t rest = masks[i]; rest; rest &= rest - 1) {
        target[__builtin_ctz(rest)] = lanes[__builtin_ctz(rest)];
      }
    }
  }

  const char* role = nullptr;
  int64_t first = 0, span = 0;
  Stride stride{};
  int blocks = 0;
  uint32_t masks[8] = {};
};

}  // namespace omf_sim
