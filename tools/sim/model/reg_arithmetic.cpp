// The register calls that compute. The arithmetic itself is that of the memory API.
#include "arithmetic.h"
#include "reg_function.h"
#include "reg_general.h"
#include "reg_lanes.h"

namespace omf_sim::reg {
namespace {

void check_shifts(int width, const Register& shifts, const Register& mask) {
  for (int at = 0; at < kBytes; at += width) {
    if (mask.bytes[at] && !doubt_of(shifts, at, width) && shifts.bytes[at + width - 1] >> 7) {
      fail("a shift must not be negative, as in lane %d", at / width);
    }
  }
}

// Casts the elements at `part` of each lane to the other type's place in that lane.
Register cast_lanes(const Instruction& cast, Numerics numerics, int part, const Register& src) {
  const int to = width_of(cast.type), from = width_of(cast.source_type), lane = std::max(to, from);
  const int to_at = to < lane ? part * to : 0, from_at = from < lane ? part * from : 0;
  if (to == from) {
    Register result;
    compute(cast, numerics, result.bytes, src.bytes, nullptr, kBytes / lane);
    inherit_doubts(result, lane, src);
    return result;
  }
  Register dense, converted, result;
  for (int i = 0; i < kBytes / lane; ++i)
    move_bytes(dense, i * from, src, i * lane + from_at, from);
  compute(cast, numerics, converted.bytes, dense.bytes, nullptr, kBytes / lane);
  for (int i = 0; i < kBytes / lane; ++i) {
    add_doubt(converted, i * to, to, doubt_of(dense, i * from, from));
    move_bytes(result, i * lane + to_at, converted, i * to, to);
  }
  return result;
}

Register compute_lanes(const Instruction& instruction, const Register* a, const Register* b,
                       const Register* accumulator = nullptr) {
  const int width = width_of(instruction.type);
  Register result;
  if (accumulator) std::memcpy(result.bytes, accumulator->bytes, kBytes);
  compute(instruction, core.numerics(), result.bytes, a ? a->bytes : nullptr,
          b ? b->bytes : nullptr, kBytes / width);
  for (const Register* operand : {a, b, accumulator}) {
    if (operand) inherit_doubts(result, width, *operand);
  }
  return result;
}

// What a lane outside the mask counts as.
uint64_t identity(Op op, Type type) {
  if (op == Op::kAdd) return 0;
  const uint64_t sign = uint64_t{1} << (8 * width_of(type) - 1);
  if (is_real(type))
    return (type == Type::kHalf ? 0x7c00 : 0x7f800000) | (op == Op::kMax ? sign : 0);
  const bool is_signed = type == Type::kI16 || type == Type::kI32 || type == Type::kI64;
  return (op == Op::kMax ? 0 : UINT64_MAX) ^ (is_signed ? sign : 0);
}

// The first lane that holds the extreme, or a NaN; 0 if the mask has none.
int index_of_extreme(Op op, Type type, const Register& lanes, const Register& mask) {
  const int width = width_of(type);
  Numerics exact = core.numerics();
  exact.saturates = false;
  Register extreme = lanes;
  reduce_tree(op, type, exact, extreme.bytes, kBytes / width);
  for (int at = 0; at < kBytes; at += width) {
    if (mask.bytes[at] && is_same_value(type, lanes.bytes + at, extreme.bytes)) return at / width;
  }
  return 0;
}

}  // namespace

void general::lanewise(const Instruction& instruction, bool merges, Register& dst,
                       const Register* a, const Register* b, const Register* mask) {
  const Op op = instruction.op;
  const int width = width_of(instruction.type);
  issue(instruction.call, time_of(op, instruction.type, instruction.source_type));
  if (a) a = &source(*a);
  if (b) b = &source(*b);
  if (mask) mask = &source(*mask);
  if (op == Op::kShiftLeft || op == Op::kShiftRight) {
    if (b) check_shifts(width, *b, *mask);
    if (instruction.scalar == UINT64_MAX) fail("the shift must not be negative");
  }
  const Register result = compute_lanes(instruction, a, b, reads_dst(op) ? &source(dst) : nullptr);
  if (!mask || (width == 4 && mask->sets_all_words && !merges)) return assign(dst, result);
  assign(dst, choose(width, result, merges ? source(dst) : kZeros, *mask));
}

void general::change_type(const Instruction& instruction, int part, bool saturates, Register& dst,
                          const Register& a, const Register* b, const Register& mask) {
  const Type to = instruction.type, from = instruction.source_type;
  issue(instruction.call, time_of(instruction.op, to, from));
  Instruction cast = instruction, in_float = instruction;
  cast.op = Op::kCast;
  in_float.type = in_float.source_type = Type::kFloat;
  const Numerics casting =
      instruction.op == Op::kCast ? numerics_of_cast(saturates) : core.numerics();
  const auto converted = [&](const Register& value) {
    return to == from ? value : cast_lanes(cast, casting, part, value);
  };

  Register result;
  if (instruction.op == Op::kMul) {
    result = converted(compute_lanes(in_float, &source(a), nullptr));
  } else if (b) {
    const Register first = converted(source(a)), second = converted(source(*b));
    result = compute_lanes(in_float, &first, &second);
  } else {
    result = converted(source(a));
  }

  // A cast heeds the mask bit of the source element; ExpSub that of the lane.
  const int lane = std::max(width_of(to), width_of(from));
  const int bit = width_of(from) < lane && !b ? part * width_of(from) : 0;
  Register bits;
  move_bytes(bits, 0, source(mask), bit, kBytes - bit);
  assign(dst, choose(lane, result, kZeros, bits));
}

void general::compare(const Instruction& instruction, Relation relation, Register& dst,
                      const Register& a, const Register* b, const Register& mask) {
  issue(instruction.call, kPaired);
  const int width = width_of(instruction.type);
  const Register &left = source(a), &right = b ? source(*b) : kZeros;
  Register packed;
  compare_lanes(instruction.type, relation, run.arch, packed.bytes, left.bytes,
                b ? right.bytes : nullptr, instruction.scalar, kBytes / width);
  Register doubted, bits;
  inherit_doubts(doubted, width, left);
  inherit_doubts(doubted, width, right);
  for (int lane = 0, at = 0; at < kBytes; ++lane, at += width) {
    bits.bytes[at] = packed.bytes[lane / 8] >> lane % 8 & 1;
    bits.doubts[at] = doubted.doubts[at];
  }
  assign(dst, choose(1, bits, kZeros, source(mask)));
}

// A subtraction adds the complement, so its carry of 1 means "no borrow", in and out.
void add_with_carry(const char* call, bool subtracts, Register& carry, Register& dst,
                    const Register& first, const Register& second, const Register* carry_in,
                    const Register& mask) {
  issue(call, kPairedSlow);
  const Register &a = source(first), &b = source(second), &bits = source(mask);
  const Register& in = carry_in ? source(*carry_in) : kZeros;
  Register sum, out;
  for (int at = 0; at < kBytes; at += 4) {
    const uint64_t total = lane_at(a, at, 4) + (lane_at(b, at, 4) ^ (subtracts ? UINT32_MAX : 0)) +
                           (carry_in ? in.bytes[at] : subtracts);
    set_lane(sum, at, 4, total);
    out.bytes[at] = total >> 32;
    out.doubts[at] = std::max({doubt_of(a, at, 4), doubt_of(b, at, 4), in.doubts[at]});
    add_doubt(sum, at, 4, out.doubts[at]);
  }
  assign(dst, choose(4, sum, kZeros, bits));
  assign(carry, choose(1, out, kZeros, bits));
}

void multiply_long(Type type, Register& low, Register& high, const Register& first,
                   const Register& second, const Register& mask) {
  issue("Mull", kPairedSlow);
  const Register &a = source(first), &b = source(second), &bits = source(mask);
  Register halves[2];
  for (int at = 0; at < kBytes; at += 4) {
    const uint64_t x = lane_at(a, at, 4), y = lane_at(b, at, 4);
    const uint64_t product = type == Type::kI32 ? int64_t{int32_t(x)} * int32_t(y) : x * y;
    for (int half : {0, 1}) {
      set_lane(halves[half], at, 4, product >> 32 * half);
      add_doubt(halves[half], at, 4, std::max(doubt_of(a, at, 4), doubt_of(b, at, 4)));
    }
  }
  assign(low, choose(4, halves[0], kZeros, bits));
  assign(high, choose(4, halves[1], kZeros, bits));
}

void count_from(Type type, bool descends, Register& dst, uint64_t first) {
  issue("Arange", time_of(Op::kAdd, type, type));
  const int width = width_of(type);
  Register result;
  count_up(type, result.bytes, first, 0, kBytes / width);
  if (descends) {
    as_words(width, [&]<class T>(T) {
      T* const lanes = reinterpret_cast<T*>(result.bytes);
      std::reverse(lanes, lanes + kBytes / width);
    });
  }
  assign(dst, result);
}

void reduce(const Instruction& instruction, int group, Register& dst, const Register& src,
            const Register& mask) {
  const Op op = instruction.op;
  const Type to = instruction.type, from = instruction.source_type;
  const int width = width_of(to), source_width = width_of(from), count = group / source_width;
  issue(instruction.call, {double(width / source_width)});
  const Register& bits = source(mask);
  Register neutral, result;
  fill(neutral.bytes, source_width, identity(op, from), kBytes / source_width);
  const Register lanes = choose(source_width, source(src), neutral, bits);
  for (int i = 0; i < kBytes / group; ++i) {
    Pair values;
    compute({instruction.call, to == from ? Op::kMove : Op::kCast, to, from}, core.numerics(),
            values.bytes, lanes.bytes + i * group, nullptr, count);
    reduce_tree(op, to, core.numerics(), values.bytes, count);
    std::memcpy(result.bytes + i * width, values.bytes, width);
    add_doubt(result, i * width, width, doubt_of(lanes, i * group, group));
  }
  if (group == kBytes && op != Op::kAdd) {
    set_lane(result, width, width, index_of_extreme(op, to, lanes, bits));
    add_doubt(result, width, width, result.doubts[0]);
  }
  assign(dst, result);
}

void histogram(int first_bin, bool cumulative, Register& dst, const Register& src,
               const Register& mask) {
  issue("Histograms", kHistogram);
  const Register &values = source(src), &bits = source(mask);
  Register counts;
  for (int at = 0; at < kBytes; at += 2) {
    const int bin = first_bin + at / 2;
    int count = 0;
    for (int i = 0; i < kBytes; ++i) {
      count += bits.bytes[i] && (cumulative ? values.bytes[i] <= bin : values.bytes[i] == bin);
    }
    set_lane(counts, at, 2, count);
  }
  add_doubt(counts, 0, kBytes, doubt_of(choose(1, values, kZeros, bits)));
  assign(dst,
         compute_lanes({"Histograms", Op::kAdd, Type::kU16, Type::kU16}, &source(dst), &counts));
}

}  // namespace omf_sim::reg
