// The vector calls that move elements about. Poison moves with them, but may not steer them.
#include <cstring>
#include <vector>

#include "strided.h"

namespace omf_sim {
namespace {

constexpr char kOffsets[] = "the offset tensor";

const uint32_t* read_offsets(const Local& offsets, int64_t count, const Local& dst,
                             int64_t dst_bytes) {
  core.check(kOffsets, offsets, count * 4);
  check_overlap(kOffsets, dst, dst_bytes, offsets, count * 4, false);
  return reinterpret_cast<const uint32_t*>(
      core.read(kVector, kOffsets, offsets.address, count * 4));
}

// Where the offset leads in `table`.
int64_t follow(const char* role, const Local& table, int64_t offset, int width) {
  if (offset & (width - 1)) fail("offsets must be aligned to %d bytes; got %ld", width, offset);
  if (offset + width > table.bytes) core.check(role, table, offset + width);
  return table.address + offset;
}

// Calls `visit(repeat, lane, address in table)` for each lane of `strided` that takes part.
template <class Visit, class EndRepeat>
void each_offset(const char* role, const Local& table, const Local& strided, int64_t span,
                 int width, const Local& offsets, int64_t base, const Pattern& pattern, Visit visit,
                 EndRepeat end_repeat) {
  core.check(role, table, width);
  const int64_t count = (pattern.repeats - 1) * pattern.lanes + highest_lane(pattern.last_mask) + 1;
  const uint32_t* values = read_offsets(offsets, count, strided, span);
  const bool all_clean = core.is_clean(offsets.address, count * 4);
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    LaneBits active = pattern.active(repeat);
    for (int lane = 0; active; ++lane, active >>= 1) {
      if (!(active & 1)) continue;
      const int64_t index = repeat * pattern.lanes + lane;
      if (!all_clean) core.require_clean(kOffsets, offsets.address + index * 4, 4);
      const int64_t address = follow(role, table, base + values[index], width);
      if (address >= strided.address && address < strided.address + span) {
        breach(Rule::kOverlap, "dst overlaps src, and this call cannot work in place");
      }
      visit(repeat, lane, address);
    }
    end_repeat(repeat);
  }
}

// Reads every element before it writes any, so that the call may work in place.
void permute(int width, const std::vector<std::pair<int64_t, int64_t>>& to_from) {
  const int lanes = kRepeat / width;
  static std::vector<Vector> held;
  held.assign(ceil_div(to_from.size(), lanes), {});
  for (size_t i = 0; i < to_from.size(); ++i)
    core.load("src", to_from[i].second, width, held[i / lanes], i % lanes * width);
  for (size_t i = 0; i < to_from.size(); ++i)
    core.store(to_from[i].first, width, held[i / lanes], i % lanes * width);
}

// Not on the stack, which a fault abandons.
std::vector<std::pair<int64_t, int64_t>> moves;

}  // namespace

void gather(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
            const Extent& extent) {
  enter("Gather");
  const Pattern pattern(extent, lanes_of(width));
  if (!pattern.repeats) return;
  // There the vendor's count form keeps its whole repeats in a uint8_t.
  if (run.arch == 2201) check_range("the number of repeats", pattern.count / pattern.lanes, 0, 255);
  core.issue_vector(Cost::kGather, pattern.repeats);
  const Strided to("dst", dst, extent.dst, width, pattern);
  Vector values;
  const auto fetch = [&](int64_t, int lane, int64_t address) {
    const int64_t block = address / kBlock, byte = address % kBlock;
    const char* value = core.read_block("src", block) + byte;
    width == 4 ? std::memcpy(values.bytes + lane * 4, value, 4)
               : std::memcpy(values.bytes + lane * width, value, width);
    if (((1u << width) - 1) << byte & ~core.clean[block])
      core.load_taint("src", address, width, values.taints() + lane * width);
  };
  each_offset("src", src, dst, to.span(), width, offsets, base, pattern, fetch,
              [&](int64_t repeat) {
                to.store(repeat, values);
                values.tainted = false;
              });
}

void scatter(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
             const Extent& extent) {
  enter("Scatter");
  const Pattern pattern(extent, lanes_of(width));
  if (!pattern.repeats) return;
  core.issue_vector(Cost::kGather, pattern.repeats);
  const Strided from("src", src, extent.dst, width, pattern);
  const auto put = [&](int64_t repeat, int lane, int64_t address) {
    core.move("src", address, from.address(repeat, lane * width), width);
  };
  each_offset("dst", dst, src, from.span(), width, offsets, base, pattern, put, [](int64_t) {});
}

void gather_blocks(const Local& dst, const Local& src, const Local& offsets, int64_t repeats,
                   Stride stride) {
  enter("Gatherb");
  check_range("the repeat count", repeats, 0, 255);
  if (!repeats) return;
  stride.block = std::max<int64_t>(stride.block, 1);
  core.issue_vector(Cost::kOneTensor, repeats);
  const int64_t span = ((repeats - 1) * stride.repeat + 7 * stride.block + 1) * kBlock;
  core.check("dst", dst, span);
  core.check("src", src, kBlock);
  const uint32_t* values = read_offsets(offsets, repeats * 8, dst, span);
  core.require_clean(kOffsets, offsets.address, repeats * 8 * 4);
  for (int64_t i = 0; i < repeats * 8; ++i) {
    const int64_t from = follow("src", src, values[i], kBlock);
    check_overlap("src", dst, span, {from}, kBlock, false);
    core.move("src", dst.address + (i / 8 * stride.repeat + i % 8 * stride.block) * kBlock, from,
              kBlock);
  }
}

int64_t gather_by_mask(int width, const Local& dst, const Local& src, const Source& pattern,
                       const Extent& extent) {
  enter("GatherMask");
  // A fixed pattern keeps the lanes that leave this remainder by this period.
  constexpr std::pair<int, int> kFixed[] = {{0, 2}, {1, 2}, {0, 4}, {1, 4}, {2, 4}, {3, 4}, {0, 1}};
  if (!pattern.tensor) check_range("the fixed pattern", pattern.scalar, 1, std::size(kFixed));
  const int64_t lanes = extent.form == Extent::kCount ? extent.mask[0] : kRepeat / width;
  core.counter_mode = false;
  if (is_empty("the repeat count", extent.repeats) || is_empty("the mask", lanes)) return 0;
  core.issue_vector(Cost::kTwoTensor, extent.repeats * ceil_div(lanes * width, kRepeat));

  const auto is_kept = [&](int64_t repeat, int64_t lane) -> bool {
    if (!pattern.tensor)
      return lane % kFixed[pattern.scalar - 1].second == kFixed[pattern.scalar - 1].first;
    const int64_t byte = repeat * extent.src1.repeat * kBlock + lane / 8;
    core.check("the pattern", *pattern.tensor, byte + 1);
    Vector bits;
    core.load("the pattern", pattern.tensor->address + byte, 1, bits);
    if (const Taint taint = bits.bit_taint(lane % 8); taint.bits)
      report_poison("the pattern", taint);
    return bits.bytes[0] >> lane % 8 & 1;
  };
  moves.clear();
  for (int64_t repeat = 0; repeat < extent.repeats; ++repeat) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      if (!is_kept(repeat, lane)) continue;
      const int64_t block = repeat * extent.src0.repeat + lane * width / kBlock * extent.src0.block;
      const int64_t offset = block * kBlock + lane * width % kBlock;
      core.check("src", src, offset + width);
      moves.emplace_back(dst.address + moves.size() * width, src.address + offset);
    }
  }
  core.check("dst", dst, moves.size() * width);
  permute(width, moves);
  return moves.size();
}

void broadcast_blocks(int width, const Local& dst, const Local& src, int64_t repeats,
                      Stride stride) {
  enter("Brcb");
  check_range("the repeat count", repeats, 0, 255);
  if (is_empty("the repeat count", repeats)) return;
  if (stride.block == 0) breach(Rule::kOverlap, "dst overlaps itself: its block stride is 0");
  core.issue_vector(Cost::kOneTensor, repeats);
  const int64_t span = ((repeats - 1) * stride.repeat + 7 * stride.block + 1) * kBlock;
  core.check("dst", dst, span);
  clean_run("src", {Source::kTensor, &src}, repeats * 8 * width, dst, span, false);
  for (int64_t i = 0; i < repeats * 8; ++i) {
    const int64_t from = src.address + i * width,
                  block = dst.address / kBlock + i / 8 * stride.repeat + i % 8 * stride.block;
    uint64_t bits = 0;
    std::memcpy(&bits, core.memory + from, width);
    fill(core.write_block(block, ~0u), width, bits, kBlock / width);
    if (core.is_clean(from, width)) continue;
    Taint taint[8];
    core.load_taint("src", from, width, taint);
    for (int byte = 0; byte < kBlock; byte += width)
      core.store_taint(block * kBlock + byte, width, taint);
  }
}

// Laid end to end, one pair of tensors holds the other pair's elements in turn.
void interleave(bool undoes, int width, const Local& dst0, const Local& dst1, const Local& src0,
                const Local& src1, int64_t count) {
  enter(undoes ? "DeInterleave" : "Interleave");
  if (is_empty("the count", count)) return;
  if (count % 2) fail("the count must be even; got %ld", count);
  core.issue_vector(Cost::kTwoTensor, ceil_div(2 * count * width, kRepeat));
  const Local* tensors[2][2] = {{&dst0, &dst1}, {&src0, &src1}};
  constexpr const char* kRoles[] = {"dst0", "dst1", "src0", "src1"};
  for (int i = 0; i < 4; ++i) core.check(kRoles[i], *tensors[i / 2][i % 2], count * width);
  moves.clear();
  for (int64_t i = 0; i < 2 * count; ++i) {
    const int64_t mixed = tensors[undoes][i / count]->address + i % count * width;
    const int64_t apart = tensors[!undoes][i % 2]->address + i / 2 * width;
    moves.push_back(undoes ? std::pair(apart, mixed) : std::pair(mixed, apart));
  }
  permute(width, moves);
}

void transpose(const Local& dst, const Local& src) {
  enter("Transpose");
  constexpr int kSide = 16, kBytes = kSide * kSide * 2;
  core.issue_vector(Cost::kOneTensor, kBytes / kRepeat);
  core.check("dst", dst, kBytes);
  clean_run("src", {Source::kTensor, &src}, kBytes, dst, kBytes, true);
  moves.clear();
  for (int i = 0; i < kSide * kSide; ++i) {
    moves.emplace_back(dst.address + 2 * i, src.address + 2 * (i % kSide * kSide + i / kSide));
  }
  permute(2, moves);
}

}  // namespace omf_sim
