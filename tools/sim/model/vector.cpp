// The checks on the calls that compare, select, move or reduce lanes.
#include <algorithm>
#include <bit>

#include "strided.h"

namespace omf_sim {
namespace {

const char* read_source(const char* role, const Local* src, int64_t bytes, const Local& dst,
                        int64_t dst_bytes, bool in_place) {
  if (!src) return nullptr;
  core.check(role, *src, bytes);
  check_overlap(role, dst, dst_bytes, *src, bytes, in_place);
  return core.read(kVector, role, src->address, bytes);
}

}  // namespace

void compare(const char* call, Type type, Relation relation, const Local& dst, const Local& src0,
             const Local* src1, uint32_t scalar, int64_t count) {
  enter(call);
  check_count(count);
  const int64_t bytes = count * width_of(type);
  if (bytes % kRepeat) fail("the count must fill whole repeats of 256 bytes; got %ld bytes", bytes);
  if (type == Type::kI32 && relation != Relation::kEqual && core.setting.arch == 2201) {
    fail("dav-2201 compares int32 only with EQ");
  }
  core.issue_vector(src1 ? Cost::kTwoTensor : Cost::kOneTensor, bytes / kRepeat);
  core.check("dst", dst, count / 8);
  const char* a = read_source("src0", &src0, bytes, dst, count / 8, false);
  const char* b = read_source("src1", src1, bytes, dst, count / 8, false);
  auto* bits = reinterpret_cast<uint8_t*>(core.write(kVector, "dst", dst.address, count / 8));
  compare_lanes(type, relation, core.setting.arch, bits, a, b, scalar, count);
}

void select(Type type, bool mode_fits, const Local& dst, const Local& mask, const Local& src0,
            const Local* src1, uint32_t scalar, int64_t count) {
  enter("Select");
  check_count(count);
  if (!mode_fits) fail("these operands take VSEL_TENSOR_%s_MODE", src1 ? "TENSOR" : "SCALAR");
  const int64_t bytes = count * width_of(type);
  core.issue_vector(Cost::kSelect, ceil_div(bytes, kRepeat), true);
  core.check("dst", dst, bytes);
  const char* bits = read_source("the mask", &mask, ceil_div(count, 8), dst, bytes, false);
  const char* a = read_source("src0", &src0, bytes, dst, bytes, true);
  const char* b = read_source("src1", src1, bytes, dst, bytes, true);
  select_lanes(width_of(type), core.write(kVector, "dst", dst.address, bytes),
               reinterpret_cast<const uint8_t*>(bits), a, b, scalar, count);
}

void gather(int width, const Local& dst, const Local& src, const Local& offsets, int64_t base,
            int64_t count) {
  enter("Gather");
  check_count(count);
  const int64_t bytes = count * width;
  // There the vendor's count form keeps its whole repeats in a uint8_t.
  if (core.setting.arch == 2201) check_range("the number of repeats", bytes / kRepeat, 0, 255);
  core.issue_vector(Cost::kGather, ceil_div(bytes, kRepeat));
  core.check("dst", dst, bytes);
  core.check("src", src, width);
  const auto* table = reinterpret_cast<const uint32_t*>(
      read_source("the offset tensor", &offsets, count * 4, dst, bytes, false));
  char* target = core.memory + dst.address;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t offset = base + table[i], address = src.address + offset;
    if (offset & (width - 1)) fail("offsets must be aligned to %d bytes; got %ld", width, offset);
    if (offset + width > src.bytes) core.check("src", src, offset + width);
    if (address >= dst.address && address < dst.address + bytes) {
      fail("dst overlaps src, and this call cannot work in place");
    }
    const int byte = address % kBlock;
    const char* value =
        core.read_block("src", address / kBlock, ((1u << width) - 1) << byte) + byte;
    width == 4 ? std::memcpy(target + i * 4, value, 4) : std::memcpy(target + i * 2, value, 2);
  }
  core.write(kVector, "dst", dst.address, bytes);
}

void broadcast_blocks(int width, const Local& dst, const Local& src, int64_t repeats,
                      Stride stride) {
  enter("Brcb");
  check_range("the repeat count", repeats, 1, 255);
  if (stride.block == 0) fail("dst overlaps itself: its block stride is 0");
  core.issue_vector(Cost::kOneTensor, repeats);
  const Strided to("dst", dst, stride, width, first_lanes(kRepeat / width), repeats);
  const char* values = read_source("src", &src, repeats * 8 * width, dst, to.span, false);
  for (int64_t i = 0; i < repeats * 8; ++i) {
    uint32_t bits = 0;
    std::memcpy(&bits, values + i * width, width);
    fill(core.write_block(to.block(i / 8, i % 8), ~0u), width, bits, kBlock / width);
  }
}

// Each repeat is summed as a tree. The 910B then adds up the repeats in turn, the 950 as a tree.
void reduce_sum(Type type, const Local& dst, const Local& src, const Local& work, int64_t count) {
  enter("ReduceSum");
  check_count(count);
  const int width = width_of(type);
  const int64_t bytes = count * width, repeats = ceil_div(bytes, kRepeat);
  const int64_t work_bytes = round_up(repeats * width, kBlock);
  core.issue_vector(Cost::kReduce, repeats);
  core.check("dst", dst, width, width);
  core.check("the work tensor", work, work_bytes);
  const char* values = read_source("src", &src, bytes, dst, width, true);
  check_overlap("src, through the work tensor,", work, work_bytes, src, bytes, true);

  alignas(32) char sums[kMaxBufferBytes / kRepeat * 4], lanes[kRepeat];
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    const int64_t length = std::min(kRepeat, bytes - repeat * kRepeat);
    std::memcpy(lanes, values + repeat * kRepeat, length);
    reduce_tree(Op::kAdd, type, numerics(), lanes, length / width);
    std::memcpy(sums + repeat * width, lanes, width);
  }
  if (core.setting.arch == 3510) {
    reduce_tree(Op::kAdd, type, numerics(), sums, repeats);
  } else {
    for (int64_t repeat = 1; repeat < repeats; ++repeat) {
      compute({"", Op::kAdd, type, type}, numerics(), sums, sums, sums + repeat * width, 1);
    }
    core.stall_for(kVector);  // the total comes through a scalar register
  }
  core.write(kVector, "the work tensor", work.address, work_bytes);
  core.poison(work.address, work_bytes);
  std::memcpy(core.write(kVector, "dst", dst.address, width), sums, width);
}

void reduce_repeats(const char* call, Op op, Type type, bool value_only, const Local& dst,
                    const Local& src, const Repeats& repeats) {
  enter(call);
  if (!value_only) fail("only ORDER_ONLY_VALUE is modelled");
  const int width = width_of(type);
  const LaneBits active = active_lanes(repeats, kRepeat / width);
  for (int64_t stride : {repeats.dst.repeat, repeats.src0.block, repeats.src0.repeat}) {
    check_range("a stride", stride, 0, 65535);
  }
  core.issue_vector(Cost::kReduce, repeats.count);
  const Strided from("src", src, repeats.src0, width, active, repeats.count);
  const int64_t pitch = repeats.dst.repeat * width;
  const int64_t dst_bytes = (repeats.count - 1) * pitch + width;
  core.check("dst", dst, dst_bytes, width);
  check_overlap("src", dst, dst_bytes, src, from.span, pitch <= repeats.src0.repeat * kBlock);

  // Lanes outside the mask are replaced by a value that changes nothing.
  const float neutral = op == Op::kAdd ? -0.0f : __builtin_inff() * (op == Op::kMax ? -1 : 1);
  const uint32_t bits = width == 2 ? narrow(type, neutral) : std::bit_cast<uint32_t>(neutral);
  alignas(32) char lanes[kRepeat];
  for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
    from.load(repeat, lanes);
    for (int block = 0; block < from.blocks; ++block) {
      for (int byte = 0; from.masks[block] != ~0u && byte < kBlock; byte += width) {
        if (!(from.masks[block] >> byte & 1))
          std::memcpy(lanes + block * kBlock + byte, &bits, width);
      }
    }
    reduce_tree(op, type, numerics(), lanes, from.blocks * kBlock / width);
    std::memcpy(core.write(kVector, "dst", dst.address + repeat * pitch, width), lanes, width);
  }
}

}  // namespace omf_sim
