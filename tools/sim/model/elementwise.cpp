// The calls that work lane by lane, in both their forms.
#include <bit>
#include <cstring>

#include "strided.h"

namespace omf_sim {
namespace {

Cost cost_of(Op op, const Local& dst, const Source& src0, const Source& src1) {
  if (op == Op::kDiv) return Cost::kDiv;
  if (is_approximate(op)) return Cost::kFunction;
  if (src0.kind != Source::kTensor || src1.kind != Source::kTensor) {
    return reads_dst(op) ? Cost::kTwoTensor : Cost::kOneTensor;
  }
  const int64_t a = src0.tensor->address, b = src1.tensor->address;
  const bool distinct = dst.address != a && dst.address != b && a != b;
  return reads_dst(op) && distinct ? Cost::kThreeTensor : Cost::kTwoTensor;
}

// The one way in which a repeat may read what an earlier one wrote: a running result in src1.
bool accumulates(const Instruction& instruction, const Extent& extent) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  return (op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kMax || op == Op::kMin) &&
         (type == Type::kFloat || type == Type::kHalf || type == Type::kI32) &&
         (extent.dst.repeat == 0 || extent.src1.repeat == 0);
}

const char* first_role(const Source& src1) { return src1.kind == Source::kTensor ? "src0" : "src"; }

// Checks a call in count form, and computes it unless it needs more care than plain arrays get.
bool compute_at_once(const Instruction& instruction, const Local& dst, const Source& src0,
                     const Source& src1, int64_t count) {
  const int64_t dst_bytes = count * width_of(instruction.type);
  const int64_t src_bytes = count * width_of(instruction.source_type);
  core.check("dst", dst, dst_bytes);
  const char* a =
      clean_run(first_role(src1), src0, src_bytes, dst, dst_bytes, dst_bytes <= src_bytes);
  const char* b = clean_run("src1", src1, src_bytes, dst, dst_bytes, dst_bytes <= src_bytes);
  if (!a && src0.kind != Source::kAbsent) return false;
  if (!b && src1.tensor) return false;
  if (reads_dst(instruction.op) && !core.is_clean(dst.address, dst_bytes)) return false;
  compute(instruction, core.numerics(), core.write(kVector, "dst", dst.address, dst_bytes), a, b,
          count);
  return true;
}

}  // namespace

void elementwise(const Instruction& given, const Local& dst, const Source& src0, const Source& src1,
                 const Extent& extent) {
  enter(given.call);
  Instruction instruction = given;
  if (src1.kind == Source::kScalar) instruction.scalar = src1.scalar;
  const Op op = instruction.op;
  const int dst_width = width_of(instruction.type), src_width = width_of(instruction.source_type);
  if ((op == Op::kShiftLeft || op == Op::kShiftRight) && !src1.tensor) {
    check_range("the shift", integer_of(instruction.type, src1.scalar), 0,
                run.arch == 2201 ? 8 * dst_width : INT64_MAX);
  }
  const Pattern pattern(extent, lanes_of(std::max(dst_width, src_width)));
  if (!pattern.repeats) return;
  const int64_t repeats = pattern.count
                              ? ceil_div(pattern.count * std::max(dst_width, src_width), kRepeat)
                              : pattern.repeats;
  core.issue_vector(cost_of(op, dst, src0, src1), repeats,
                    pattern.count && src1.kind == Source::kTensor);
  if (pattern.count && compute_at_once(instruction, dst, src0, src1, pattern.count)) return;

  const Strided to("dst", dst, extent.dst, dst_width, pattern);
  Operand a(first_role(src1), src0, extent.src0, src_width, pattern);
  Operand b("src1", src1, extent.src1, src_width, pattern);
  if (!pattern.count) {
    if (extent.dst.block == 0 && pattern.active(0) >> kBlock / dst_width) {
      breach(Rule::kOverlap, "dst overlaps itself: its block stride is 0");
    }
    if (a.is_tensor) to.check_overlap(a.place);
    if (b.is_tensor) to.check_overlap(b.place, accumulates(instruction, extent));
    if (reads_dst(op)) to.check_overlap(to);
  }
  const Numerics numerics = core.numerics();
  Vector result;
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    const Vector &first = a.load(repeat), &second = b.load(repeat);
    if (reads_dst(op)) to.load(repeat, result);
    const int lanes = highest_lane(pattern.active(repeat)) + 1;
    spread_taint(instruction, result, first, second, lanes);
    compute(instruction, numerics, result.bytes, first.bytes, src1.tensor ? second.bytes : nullptr,
            lanes);
    to.store(repeat, result);
  }
}

void cast(const Instruction& given, unsigned roundings, const Local& dst, const Local& src,
          const Extent& extent) {
  enter(given.call);
  Instruction instruction = given;
  if (instruction.source_type == Type::kI32 && instruction.type == Type::kHalf) {
    if (!core.dequantisation_scale) fail("int32 to half needs SetDeqScale first");
    instruction.scalar = *core.dequantisation_scale;
    instruction.rounding = Rounding::kNone;
  }
  if (!(roundings >> int(instruction.rounding) & 1)) {
    if (roundings == 1) {
      fail("%s takes CAST_NONE", width_of(instruction.type) > width_of(instruction.source_type)
                                     ? "widening"
                                     : "this pair of types");
    }
    if (instruction.rounding == Rounding::kOdd) fail("only float to half takes CAST_ODD");
    if (instruction.type == Type::kBfloat) fail("the chip has no CAST_NONE to bfloat16");
    fail("rounding to an integer, or from int64, takes CAST_RINT, FLOOR, CEIL, ROUND or TRUNC");
  }
  elementwise(instruction, dst, {Source::kTensor, &src}, {}, extent);
}

// Unlike other calls, in counter mode it takes the mask for the length of each repeat.
void copy_repeats(Type type, const Local& dst, const Local& src, const Extent& extent) {
  enter("Copy");
  const Instruction move{"Copy", Op::kMove, type, type};
  if (!core.counter_mode) return elementwise(move, dst, {Source::kTensor, &src}, {}, extent);
  check_range("the repeat count", extent.repeats, 0, 255);
  Extent row = extent;
  row.dst.repeat = 8 * extent.dst.block;
  row.src0.repeat = 8 * extent.src0.block;
  const auto part = [](const Local& whole, int64_t blocks) {
    return Local{whole.address + blocks * kBlock, whole.bytes - blocks * kBlock, whole.buffer,
                 whole.lease};
  };
  for (int64_t repeat = 0; repeat < extent.repeats; ++repeat) {
    const Local from = part(src, repeat * extent.src0.repeat);
    elementwise(move, part(dst, repeat * extent.dst.repeat), {Source::kTensor, &from}, {}, row);
  }
}

// The 910B's scalar unit writes the first block, without waiting for any pipe that is using it.
void create_index(Type type, const Local& dst, uint64_t first, const Extent& extent) {
  enter("CreateVecIndex");
  const int width = width_of(type);
  const Pattern pattern(extent, lanes_of(width));
  if (!pattern.repeats) return;
  const Strided to("dst", dst, extent.dst, width, pattern);
  if (run.arch == 2201) {
    const uint32_t was_clean = core.clean[dst.address / kBlock];
    // The vendor stores the first block, or with a mask of bits the first repeat, by SetValue. Each
    // later block of that repeat, and each later repeat, is an Adds behind a barrier.
    const LaneBits lanes = pattern.active(0);
    const int64_t picked = std::popcount(uint64_t(lanes)) + std::popcount(uint64_t(lanes >> 64));
    const int64_t stored = extent.form == Extent::kBits ? picked : std::min(picked, kBlock / width);
    const int64_t adds = ceil_div(picked - stored, kBlock / width) + pattern.repeats - 1;
    core.issue(kScalar, stored * kScalarAccessCycles);
    core.write(kScalar, "dst, whose first block the scalar unit stores,", dst.address, width);
    core.clean[dst.address / kBlock] = was_clean;
    synchronise({kScalar, kVector});
    ++core.vector_calls;
    core.issue(kVector, adds * vector_cycles(run.arch, Cost::kOneTensor, 1, false));
  } else {
    core.issue_vector(Cost::kOneTensor, pattern.repeats);
  }
  Vector indices;
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    count_up(type, indices.bytes, first, repeat * pattern.lanes, pattern.lanes);
    to.store(repeat, indices);
  }
}

}  // namespace omf_sim
