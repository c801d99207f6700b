// The checks on lane-by-lane calls, in both their forms.
#include <algorithm>

#include "strided.h"

namespace omf_sim {
namespace {

bool reads_dst(Op op) { return op == Op::kFusedMulAdd || op == Op::kMulAddDst; }

Cost cost_of(Op op, const Local& dst, const Local* src0, const Local* src1) {
  if (op == Op::kDiv) return Cost::kDiv;
  if (op == Op::kSqrt || op == Op::kLn || op == Op::kExp) return Cost::kFunction;
  if (!src1) return reads_dst(op) ? Cost::kTwoTensor : Cost::kOneTensor;
  const bool distinct = dst.address != src0->address && dst.address != src1->address &&
                        src0->address != src1->address;
  return reads_dst(op) && distinct ? Cost::kThreeTensor : Cost::kTwoTensor;
}

void check_rounding(const Instruction& cast) {
  const bool none = cast.rounding == Rounding::kNone;
  const bool nearest = cast.rounding == Rounding::kNearestEven;
  if (width_of(cast.source_type) < width_of(cast.type)) {
    if (!none) fail("widening takes CAST_NONE");
  } else if (cast.type == Type::kBfloat) {
    if (!nearest) fail("float to bfloat16 takes CAST_RINT here; the chip has no CAST_NONE for it");
  } else if (cast.type == Type::kHalf || cast.source_type == Type::kI32) {
    if (!none && !nearest) fail("only CAST_NONE and CAST_RINT are modelled for these types");
  } else if (none || cast.rounding == Rounding::kOdd) {
    fail("rounding to an integer takes CAST_RINT, FLOOR, CEIL, ROUND or TRUNC");
  }
}

void check_instruction(const Instruction& instruction) {
  enter(instruction.call);
  if (instruction.op == Op::kCast) check_rounding(instruction);
  if (instruction.op == Op::kShiftLeft || instruction.op == Op::kShiftRight) {
    check_range("the shift", instruction.scalar, 0, 8 * width_of(instruction.type));
  }
}

// The one way in which a repeat may read what an earlier one wrote: a running result in src1.
bool accumulates(const Instruction& instruction, const Repeats& repeats) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  return (op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kMax || op == Op::kMin) &&
         (type == Type::kFloat || type == Type::kHalf || type == Type::kI32) &&
         (repeats.dst.repeat == 0 || repeats.src1.repeat == 0);
}

void check_strided_overlap(const Strided& dst, const Strided& src, int64_t repeats,
                           bool may_accumulate) {
  if (!dst.meets(src)) return;
  // The repeat that last wrote each block, numbered on from earlier calls to save clearing.
  static std::array<int64_t, kMaxBufferBytes / kBlock> writer;
  static int64_t now = 0;
  const int64_t start = now + 1;
  for (int64_t repeat = 0; repeat < repeats; ++repeat) {
    ++now;
    for (int i = 0; i < src.blocks && !may_accumulate; ++i) {
      if (src.masks[i] && writer[src.block(repeat, i)] >= start) {
        fail("dst overlaps %s: repeat %ld reads what an earlier one wrote", src.role, repeat);
      }
    }
    for (int i = 0; i < dst.blocks; ++i) {
      if (dst.masks[i]) writer[dst.block(repeat, i)] = now;
    }
    bool touches = false, coincides = src.blocks == dst.blocks;
    for (int i = 0; i < src.blocks; ++i) {
      if (!src.masks[i]) continue;
      touches |= writer[src.block(repeat, i)] == now;
      coincides &= src.block(repeat, i) == dst.block(repeat, i);
    }
    if (touches && !coincides) fail("dst partly overlaps %s in repeat %ld", src.role, repeat);
  }
}

}  // namespace

void elementwise(const Instruction& instruction, const Local& dst, const Local* src0,
                 const Local* src1, int64_t count) {
  check_instruction(instruction);
  check_count(count);
  const int64_t dst_bytes = count * width_of(instruction.type);
  const int64_t src_bytes = count * width_of(instruction.source_type);
  core.issue_vector(cost_of(instruction.op, dst, src0, src1),
                    ceil_div(std::max(dst_bytes, src_bytes), kRepeat), src1);
  core.check("dst", dst, dst_bytes);
  const auto read = [&](const char* role, const Local* src) -> const char* {
    if (!src) return nullptr;
    core.check(role, *src, src_bytes);
    check_overlap(role, dst, dst_bytes, *src, src_bytes, dst_bytes <= src_bytes);
    return core.read(kVector, role, src->address, src_bytes);
  };
  const char* a = read(src1 ? "src0" : "src", src0);
  const char* b = read("src1", src1);
  if (reads_dst(instruction.op)) core.read(kVector, "dst", dst.address, dst_bytes);
  compute(instruction, numerics(), core.write(kVector, "dst", dst.address, dst_bytes), a, b, count);
}

void elementwise(const Instruction& instruction, const Local& dst, const Local* src0,
                 const Local* src1, const Repeats& repeats) {
  check_instruction(instruction);
  const int dst_width = width_of(instruction.type), src_width = width_of(instruction.source_type);
  const int lanes = kRepeat / std::max(dst_width, src_width);
  const LaneBits active = active_lanes(repeats, lanes);
  core.issue_vector(cost_of(instruction.op, dst, src0, src1), repeats.count);

  const Strided to("dst", dst, repeats.dst, dst_width, active, repeats.count);
  if (to.blocks > 1 && repeats.dst.block == 0) fail("dst overlaps itself: its block stride is 0");
  const auto source = [&](const char* role, const Local* src, Stride stride, bool may_accumulate) {
    if (!src) return Strided();
    const Strided from(role, *src, stride, src_width, active, repeats.count);
    check_strided_overlap(to, from, repeats.count, may_accumulate);
    return from;
  };
  const Strided a = source(src1 ? "src0" : "src", src0, repeats.src0, false);
  const Strided b = source("src1", src1, repeats.src1, accumulates(instruction, repeats));
  if (reads_dst(instruction.op)) check_strided_overlap(to, to, repeats.count, false);

  const Numerics mode = numerics();
  const int used_lanes = std::min<int>(lanes, to.blocks * kBlock / dst_width);
  alignas(32) char result[kRepeat] = {}, first[kRepeat] = {}, second[kRepeat] = {};
  for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
    a.load(repeat, first);
    b.load(repeat, second);
    if (reads_dst(instruction.op)) to.load(repeat, result);
    compute(instruction, mode, result, first, src1 ? second : nullptr, used_lanes);
    to.store(repeat, result);
  }
}

}  // namespace omf_sim
