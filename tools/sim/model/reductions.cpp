// Sums, maxima and minima. A result is poison if any lane that went into it is.
#include <cstring>
#include <vector>

#include "strided.h"

namespace omf_sim {
namespace {

struct Result {
  uint64_t bits = 0;
  uint64_t index = 0;  // of the first lane that equals it
  Taint taint{};
  bool exists = false;
};

// Of the active lanes in [first, first + count), combined as a tree.
Result reduce_lanes(const Reduction& reduction, const Vector& vector, int first, int count,
                    LaneBits active) {
  active = active >> first & first_lanes(count);
  if (!active) return {};
  const int width = width_of(reduction.type);
  const char* lanes = vector.bytes + first * width;
  count = highest_lane(active) + 1;
  Result result{.exists = true};
  // Lanes outside the mask are replaced by a value that changes nothing.
  uint64_t neutral = is_real(reduction.type) ? uint64_t{1} << (8 * width - 1) : 0;
  if (reduction.op != Op::kAdd) std::memcpy(&neutral, lanes + (count - 1) * width, width);
  alignas(32) char values[kRepeat];
  std::memcpy(values, lanes, count * width);
  for (int lane = 0; lane < count && (vector.tainted || active != first_lanes(count)); ++lane) {
    if (!(active >> lane & 1)) {
      std::memcpy(values + lane * width, &neutral, width);
    } else if (!result.taint.bits) {
      result.taint = vector.lane_taint(first + lane, width);
    }
  }
  reduce_tree(reduction.op, reduction.type, core.numerics(), values, count);
  std::memcpy(&result.bits, values, width);
  if (reduction.outputs == Outputs::kValue) return result;
  while (result.index + 1 < uint64_t(count) &&
         !(active >> result.index & 1 &&
           is_same_value(reduction.type, lanes + result.index * width, values))) {
    ++result.index;
  }
  return result;
}

int output_bytes(const Reduction& reduction) {
  const int width = width_of(reduction.type);
  return reduction.outputs == Outputs::kValue   ? width
         : reduction.outputs == Outputs::kIndex ? 4
                                                : 2 * width;
}

Vector lay_out(const Reduction& reduction, const Result& result) {
  const bool value_first =
      reduction.outputs == Outputs::kValue || reduction.outputs == Outputs::kValueIndex;
  const int width = reduction.outputs == Outputs::kIndex ? 4 : width_of(reduction.type);
  Vector vector;
  std::memcpy(vector.bytes + (value_first ? 0 : width), &result.bits, width);
  std::memcpy(vector.bytes + (value_first ? width : 0), &result.index, width);
  vector.set_lane_taint(0, 2 * width, result.taint);
  return vector;
}

// The results of all repeats, one after another or as a tree.
Result combine(const Reduction& reduction, const std::vector<Result>& parts, bool in_turn) {
  const int width = width_of(reduction.type);
  static std::vector<char> values;
  values.resize(parts.size() * width);
  for (size_t i = 0; i < parts.size(); ++i) std::memcpy(&values[i * width], &parts[i].bits, width);
  if (!in_turn)
    reduce_tree(reduction.op, reduction.type, core.numerics(), values.data(), parts.size());
  for (size_t i = 1; in_turn && i < parts.size(); ++i) {
    compute({"", reduction.op, reduction.type, reduction.type}, core.numerics(), &values[0],
            &values[0], &values[i * width], 1);
  }
  Result total{.exists = true};
  std::memcpy(&total.bits, values.data(), width);
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (is_same_value(reduction.type, &part->bits, &total.bits)) total.index = part->index;
    if (part->taint.bits) total.taint = part->taint;
  }
  return total;
}

// What the vendor's passes keep between them. Only some forms on each chip have such passes.
int64_t work_bytes(const Reduction& reduction, const Pattern& pattern) {
  const int width = width_of(reduction.type);
  if (reduction.op == Op::kAdd) {
    return run.arch == 2201 && pattern.count ? 0 : round_up(pattern.repeats * width, kBlock);
  }
  if (run.arch == 3510) return 0;
  int64_t results = pattern.repeats, bytes = round_up(2 * results * width, kBlock);
  while (reduction.outputs != Outputs::kValue && results > 1) {
    results = ceil_div(2 * results, pattern.lanes);
    bytes += round_up(2 * results * width, kBlock);
  }
  return bytes;
}

}  // namespace

void reduce_groups(const Reduction& reduction, Group group, const Local& dst, const Local& src,
                   const Extent& extent) {
  enter(reduction.call);
  if (group == Group::kPair && reduction.op != Op::kAdd) fail("pairs can only be summed");
  const int width = width_of(reduction.type), unit = output_bytes(reduction);
  const Pattern pattern(extent, lanes_of(width));
  if (!pattern.repeats) return;
  check_range("dst's repeat stride", extent.dst.repeat, 0, 65535);
  core.issue_vector(group == Group::kRepeat ? Cost::kReduce : Cost::kTwoTensor, pattern.repeats);
  const Strided from("src", src, extent.src0, width, pattern);
  const int size = group == Group::kPair    ? 2
                   : group == Group::kBlock ? kBlock / width
                                            : pattern.lanes;
  const int groups = pattern.lanes / size;
  const int64_t pitch = extent.dst.repeat * groups * unit;
  const int64_t dst_bytes =
      (pattern.repeats - 1) * pitch + (highest_lane(pattern.last_mask) / size + 1) * unit;
  core.check("dst", dst, dst_bytes, std::min<int64_t>(groups * unit, kBlock));
  check_overlap("src", dst, dst_bytes, src, from.span(),
                pitch <= extent.src0.repeat * kBlock || pattern.repeats == 1);

  Vector lanes;
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    from.load(repeat, lanes);
    for (int i = 0; i < groups; ++i) {
      const Result result = reduce_lanes(reduction, lanes, i * size, size, pattern.active(repeat));
      const int64_t offset = repeat * pitch + i * unit;
      // Where the mask leaves out a whole group, the 950 writes zero and the 910B nothing.
      if (result.exists ||
          (run.arch == 3510 && group == Group::kPair && offset + unit <= dst.bytes)) {
        core.store(dst.address + offset, unit, lay_out(reduction, result));
      }
    }
  }
}

void reduce_all(const Reduction& reduction, const Local& dst, const Local& src, const Local& work,
                const Extent& extent) {
  enter(reduction.call);
  const int width = width_of(reduction.type), unit = output_bytes(reduction);
  const Pattern pattern(extent, lanes_of(width), INT32_MAX);
  if (!pattern.repeats) return;
  core.issue_vector(Cost::kReduce, pattern.repeats);
  const Strided from("src", src, extent.src0, width, pattern);
  const int64_t scratch = work_bytes(reduction, pattern);
  core.check("dst", dst, unit, unit);
  core.check("the work tensor", work, scratch);
  check_overlap("src", dst, unit, src, from.span(), true);
  if (scratch)
    check_overlap("src, through the work tensor,", work, scratch, src, from.span(), true);

  static std::vector<Result> parts;
  parts.clear();
  Vector lanes;
  for (int64_t repeat = 0; repeat < pattern.repeats; ++repeat) {
    from.load(repeat, lanes);
    parts.push_back(reduce_lanes(reduction, lanes, 0, pattern.lanes, pattern.active(repeat)));
    parts.back().index += repeat * pattern.lanes;
  }
  // The 910B's count form adds up the repeats in a register, which its scalar unit then stores.
  const bool through_scalar = run.arch == 2201 && reduction.op == Op::kAdd && pattern.count;
  const Vector result = lay_out(reduction, combine(reduction, parts, through_scalar));
  if (scratch) {
    core.write(kVector, "the work tensor", work.address, scratch);
    core.poison(work.address, scratch);
  }
  core.store(dst.address, unit, result);
  if (reduction.op == Op::kAdd && pattern.count) core.sum = result;
  if (!through_scalar) return;
  core.stall_for(kVector);
  synchronise({kVector, kScalar});
}

void last_sum(void* value, int width) {
  enter("GetReduceRepeatSumSpr");
  if (!core.sum) fail("no ReduceSum in count form has run");
  if (core.sum->tainted) report_poison("the sum", core.sum->lane_taint(0, width));
  std::memcpy(value, core.sum->bytes, width);
}

}  // namespace omf_sim
