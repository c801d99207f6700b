// The register calls that make masks and move lanes.
#include "reg_lanes.h"

#include "arithmetic.h"
#include "reg_function.h"
#include "reg_general.h"

namespace omf_sim::reg {

namespace {

// Calls `f` with each lane's first byte and its width, which is a constant so that `f` vectorises.
template <class F>
void for_each_lane(int width, F f) {
  as_words(width, [&]<class T>(T) {
#pragma GCC ivdep
    for (int at = 0; at < kBytes; at += sizeof(T)) f(at, T());
  });
}

}  // namespace

OMF_SIM_VECTORISED void inherit_doubts(Register& result, int width, const Register& src) {
  if (src.is_certain) return;
  for_each_lane(width, [&]<class T>(int at, T) {
    add_doubt(result, at, sizeof(T), doubt_of(src, at, sizeof(T)));
  });
}

OMF_SIM_VECTORISED Register choose(int width, const Register& if_set, const Register& if_clear,
                                   const Register& mask) {
  Register result{Unset()};
  for_each_lane(width, [&]<class T>(int at, T) {
    const T set = -T(lane_at(mask, at, sizeof(T)) & 1);
    set_lane(result, at, sizeof(T),
             (lane_at(if_set, at, sizeof(T)) & set) | (lane_at(if_clear, at, sizeof(T)) & ~set));
  });
  for_each_lane(width, [&]<class T>(int at, T) {
    const Doubt set = -Doubt(mask.bytes[at]);
    for (int i = at; i < at + int(sizeof(T)); ++i) {
      result.doubts[i] =
          std::max<Doubt>(mask.doubts[at], (if_set.doubts[i] & set) | (if_clear.doubts[i] & ~set));
    }
  });
  return result;
}

Pair alternate(int width, const Register& even, const Register& odd) {
  Pair pair;
  for (int at = 0; at < kBytes; at += width) {
    move_bytes(pair, 2 * at, even, at, width);
    move_bytes(pair, 2 * at + width, odd, at, width);
  }
  return pair;
}

Pair expand_bits(const Register& packed, int at, int count) {
  Pair bits;
  for (int bit = 0; bit < 8 * count; ++bit) {
    bits.bytes[bit] = packed.bytes[at + bit / 8] >> bit % 8 & 1;
    const Doubt doubt = packed.doubts[at + bit / 8];
    const bool other_bits_only = doubt & kPoisonBits && !(as_taint(doubt).bits >> bit % 8 & 1);
    bits.doubts[bit] = other_bits_only ? 0 : doubt_of(packed, at + bit / 8, 1);
  }
  return bits;
}

Register gather_bits(const Register& mask, int step) {
  Register packed;
  for (int bit = 0; bit < kBytes / step; ++bit) {
    packed.bytes[bit / 8] |= mask.bytes[bit * step] << bit % 8;
    const Doubt doubt = mask.doubts[bit * step];
    Doubt& byte = packed.doubts[bit / 8];
    if (doubt & kPoisonBits) {
      byte = as_doubt({uint8_t(as_taint(byte).bits | 1 << bit % 8), as_taint(doubt).reader});
    } else if (!byte) {
      byte = doubt;
    }
  }
  return packed;
}

void make_mask(const char* call, Register& dst, int width, int count, int step) {
  issue(call, kPaired);
  Register mask;
  for (int at = 0; at < std::min(count * width, kBytes); at += step * width) mask.bytes[at] = 1;
  assign(dst, mask);
  dst.sets_all_words = count * width >= kBytes && 4 % (step * width) == 0;
}

void mask_from_mask_register(Register& dst, int width) {
  issue("MoveMask", kPaired);
  Register packed;
  std::memcpy(packed.bytes, &core.mask, 16);
  assign(dst, spread_out({1, width}, expand_bits(packed, 0, 16)));
}

void mask_from_bits(Register& dst, const Register& src, int width, int first_byte) {
  issue("MaskGenWithRegTensor", kMaskFromBits);
  assign(dst, spread_out({1, width}, expand_bits(source(src), first_byte, 32 / width)));
}

void general::mask_logic(const char* call, Op op, Register& dst, const Register& first,
                         const Register& second, const Register* mask) {
  issue(call, kPaired);
  const Register &a = source(first), &b = source(second);
  Register result;
  compute({call, op, Type::kU8, Type::kU8}, core.numerics(), result.bytes, a.bytes, b.bytes,
          kBytes);
  for (uint8_t& bit : result.bytes) bit &= 1;
  if (doubt_of(a) || doubt_of(b)) {
    // A known 0 settles And, and a known 1 settles Or.
    const int settling = op == Op::kAnd ? 0 : op == Op::kOr ? 1 : -1;
    for (int i = 0; i < kBytes; ++i) {
      const bool settled =
          (a.bytes[i] == settling && !a.doubts[i]) || (b.bytes[i] == settling && !b.doubts[i]);
      result.doubts[i] = settled ? 0 : std::max(a.doubts[i], b.doubts[i]);
    }
  }
  assign(dst, mask ? choose(1, result, kZeros, source(*mask)) : result);
}

void general::select(int width, Register& dst, const Register& a, const Register& b,
                     const Register& mask) {
  issue("Select", kPaired);
  assign(dst, choose(width, source(a), source(b), source(mask)));
}

void broadcast(int width, bool merges, Register& dst, const Register& src, const Register& mask) {
  issue("Duplicate", kAlone);
  const Register filled = spread_out({width, kBytes / width}, source(src));
  assign(dst, choose(width, filled, merges ? source(dst) : kZeros, source(mask)));
}

void interleave(bool undoes, int width, Register& dst0, Register& dst1, const Register& a,
                const Register& b) {
  issue(undoes ? "DeInterleave" : "Interleave", kAlone);
  if (&dst0 == &dst1) fail("the two results must be different registers");
  const Pair pair = alternate(undoes ? kBytes : width, source(a), source(b));
  const Spread spread = undoes ? Spread{width, 1, 2} : Spread{kBytes};
  assign(dst0, spread_out(spread, pair, 0));
  assign(dst1, spread_out(spread, pair, 1));
}

void pack(int narrow_width, bool high, Register& dst, const Register& src) {
  issue("Pack", kAlone);
  const Register& value = source(src);
  const Pair pair = alternate(kBytes, high ? kZeros : value, high ? value : kZeros);
  assign(dst, spread_out({narrow_width, 1, 2}, pair));
}

void unpack(Type to, Type from, bool high, Register& dst, const Register& src) {
  issue("UnPack", kAlone);
  const int width = width_of(from);
  Register result = spread_out({width, 2, 1, true}, source(src), high * kBytes / 2 / width);
  if (to == Type::kI16 || to == Type::kI32 || to == Type::kI64) {
    for (int at = width; at < kBytes; at += 2 * width) {
      set_lane(result, at, width, result.bytes[at - 1] >> 7 ? UINT64_MAX : 0);
      add_doubt(result, at, width, doubt_of(result, at - 1, 1));
    }
  }
  assign(dst, result);
}

void permute(int width, Register& dst, const Register& src, const Register& index) {
  issue("Gather", kPermute);
  const Register &value = source(src), &lanes = source(index);
  Register result;
  for (int at = 0; at < kBytes; at += width) {
    move_bytes(result, at, value, lane_at(lanes, at, width) * width % kBytes, width);
  }
  inherit_doubts(result, width, lanes);
  assign(dst, result);
}

void squeeze(int width, bool counts, Register& dst, const Register& src, const Register& mask) {
  issue("Squeeze", kSqueeze);
  const Register &value = source(src), &bits = source(mask);
  Register result;
  int kept = 0;
  for (int at = 0; at < kBytes; at += width) {
    if (counts) require_certain("the mask", bits.doubts[at]);
    if (bits.bytes[at]) move_bytes(result, std::exchange(kept, kept + width), value, at, width);
  }
  // Every lane from a doubtful bit on could hold something else.
  for (int at = 0, before = 0; at < kBytes; before += bits.bytes[at] * width, at += width) {
    if (bits.doubts[at]) add_doubt(result, before, kBytes - before, bits.doubts[at]);
  }
  if (counts) {
    if (function.squeezed) fail("with STORE_REG it must alternate with StoreUnAlign");
    function.squeezed = kept;
  }
  assign(dst, result);
}

void unsqueeze(int width, Register& dst, const Register& mask) {
  issue("Unsqueeze", kUnsqueeze);
  const Register& bits = source(mask);
  Register result;
  for (int at = width; at < kBytes; at += width) {
    const int before = at - width;
    set_lane(result, at, width, lane_at(result, before, width) + bits.bytes[before]);
    add_doubt(result, at, width, std::max(result.doubts[before], bits.doubts[before]));
  }
  assign(dst, result);
}

}  // namespace omf_sim::reg
