// Compare and Select. A mask has a bit for each lane, and so has its poison.
#include <cstring>

#include "strided.h"

namespace omf_sim {

void compare(const char* call, Type type, Relation relation, const Local* dst, const Source& src0,
             const Source& src1, const Extent& given) {
  enter(call);
  if (type == Type::kI32 && relation != Relation::kEqual && run.arch == 2201) {
    fail("dav-2201 compares int32 only with EQ");
  }
  const int width = width_of(type), lanes = lanes_of(width);
  Extent extent = given;
  if (extent.form == Extent::kCount && extent.mask[0] * width % kRepeat) {
    breach(Rule::kCompareCount, "the count must fill whole repeats of 256 bytes; got %ld bytes",
           int64_t(extent.mask[0]) * width);
    if (run.arch == 2201) extent.mask[0] -= extent.mask[0] % lanes;
  } else if (extent.form != Extent::kCount && dst && run.arch == 2201 && !core.counter_mode) {
    extent = {Extent::kLanes, {uint64_t(lanes)}, true, given.repeats, {},
              given.src0,     given.src1};  // its mask is ignored
  }
  const Pattern pattern(extent, lanes);
  if (!pattern.repeats) return;
  core.issue_vector(src1.tensor ? Cost::kTwoTensor : Cost::kOneTensor, pattern.repeats);
  const int64_t bytes = pattern.repeats * lanes / 8;
  if (dst) core.check("dst", *dst, pattern.count ? ceil_div(pattern.count, 8) : bytes);

  if (pattern.count) {
    const char* a = clean_run("src0", src0, pattern.count * width, *dst, bytes, false);
    const char* b = clean_run("src1", src1, pattern.count * width, *dst, bytes, false);
    if (a && (b || !src1.tensor) && pattern.count % lanes == 0) {
      auto* bits = reinterpret_cast<uint8_t*>(core.write(kVector, "dst", dst->address, bytes));
      return compare_lanes(type, relation, run.arch, bits, a, b, src1.scalar, pattern.count);
    }
  }
  Operand a("src0", src0, extent.src0, width, pattern),
      b("src1", src1, extent.src1, width, pattern);
  const Taint masked_off{UINT8_MAX, reader_of(call, "a lane outside the mask")};
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    const Vector &first = a.load(repeat), &second = b.load(repeat);
    Vector bits;
    compare_lanes(type, relation, run.arch, reinterpret_cast<uint8_t*>(bits.bytes), first.bytes,
                  second.bytes, 0, lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      if (!(pattern.active(repeat) >> lane & 1)) bits.taint_bit(lane, masked_off);
      bits.taint_bit(lane, first.lane_taint(lane, width));
      bits.taint_bit(lane, second.lane_taint(lane, width));
    }
    if (dst) {
      core.store(dst->address + repeat * lanes / 8, highest_lane(pattern.active(repeat)) / 8 + 1,
                 bits);
    } else {
      core.comparison = bits;
    }
  }
}

void store_comparison(const Local& dst) {
  enter("GetCmpMask");
  if (!core.comparison) fail("no Compare has filled the register");
  core.issue_vector(Cost::kOneTensor, 1);
  core.check("dst", dst, 16, 16);
  core.store(dst.address, 16, *core.comparison);
}

void select(Type type, Selection mode, const Local& dst, const Local& mask, const Source& src0,
            const Source& src1, const Extent& extent) {
  enter("Select");
  const bool has_scalar = src0.kind != Source::kTensor || src1.kind != Source::kTensor;
  if (has_scalar != (mode == Selection::kWithScalar)) {
    fail("these operands take VSEL_TENSOR_%s_MODE", has_scalar ? "SCALAR" : "TENSOR");
  }
  const int width = width_of(type), lanes = lanes_of(width);
  const Pattern pattern(extent, lanes);
  if (!pattern.repeats) return;
  core.issue_vector(Cost::kSelect, pattern.repeats, pattern.count);
  const int64_t pitch = mode == Selection::kSameBitsEachRepeat ? 0 : lanes / 8;
  const auto mask_bytes = [&](int64_t repeat) {
    return highest_lane(pattern.active(repeat)) / 8 + 1;
  };
  const int64_t last = pattern.repeats - 1;
  const int64_t mask_span = pitch ? last * pitch + mask_bytes(last) : mask_bytes(0);
  core.check("the mask", mask, mask_span);

  if (pattern.count) {
    const int64_t bytes = pattern.count * width;
    core.check("dst", dst, bytes);
    const char* bits =
        clean_run("the mask", {Source::kTensor, &mask}, mask_span, dst, bytes, false);
    const char* a = clean_run("src0", src0, bytes, dst, bytes, true);
    const char* b = clean_run("src1", src1, bytes, dst, bytes, true);
    if (pitch && bits && a && (b || !src1.tensor)) {
      return select_lanes(width, core.write(kVector, "dst", dst.address, bytes),
                          reinterpret_cast<const uint8_t*>(bits), a, b, src1.scalar, pattern.count);
    }
  }
  const Strided to("dst", dst, extent.dst, width, pattern);
  Operand a("src0", src0, extent.src0, width, pattern),
      b("src1", src1, extent.src1, width, pattern);
  for (const Operand* source : {&a, &b}) {
    if (source->is_tensor && !pattern.count) to.check_overlap(source->place);
  }
  Vector bits, result;
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    core.load("the mask", mask.address + repeat * pitch, mask_bytes(repeat), bits);
    const Vector &first = a.load(repeat), &second = b.load(repeat);
    for (int lane = 0; lane < lanes; ++lane) {
      result.copy_lane(lane, bits.bytes[lane / 8] >> lane % 8 & 1 ? first : second, lane, width);
      if (const Taint taint = bits.bit_taint(lane); taint.bits)
        result.set_lane_taint(lane, width, taint);
    }
    to.store(repeat, result);
  }
}

}  // namespace omf_sim
