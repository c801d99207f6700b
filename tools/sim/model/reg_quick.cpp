// The register calls that kernels spend their time in: lanes of 32 bits, with no doubts. These work
// in place and never touch `doubts`. Every other case goes to the general form of its call.
#include "operations.h"
#include "reg_buffer.h"
#include "reg_general.h"
#include "reg_lanes.h"

namespace omf_sim::reg {
namespace {

constexpr int kWords = kBytes / 4, kBlocks = kBytes / kBlock;
constexpr uint64_t kEachByte = 0x0101010101010101;

// An absent operand is as good as a certain one.
template <class... Operand>
bool are_certain(const Operand*... operands) {
  return ((!operands || (operands->is_certain && is_live(operands->writer))) && ...);
}

template <class... Operand>
void depend_on_all(const Operand*... operands) {
  uint32_t* input = issued.back().inputs.data();
  ((*input++ = operands ? operands->writer : 0), ...);
  if (outline::is_recording) ((operands ? outline::add_read(operands->value) : void()), ...);
}

template <class T = uint32_t>
T* words(const Register* value) {
  static_assert(offsetof(Register, bytes) == 0);
  return reinterpret_cast<T*>(const_cast<Register*>(value));
}

void choose_words(uint32_t* dst, const uint32_t* if_set, const uint32_t* if_clear,
                  const uint32_t* mask) {
#pragma GCC ivdep
  for (int i = 0; i < kWords; ++i) {
    const uint32_t set = -(mask[i] & 1);
    dst[i] = (if_set[i] & set) | (if_clear[i] & ~set);
  }
}

template <class T>
Operands<T> operands_of(const Instruction& instruction, Register& dst, const Register* a,
                        const Register* b) {
  return {words<T>(&dst), words<T>(a), words<T>(b), std::bit_cast<T>(uint32_t(instruction.scalar)),
          kWords};
}

// These loops stand apart from the checks, behind which g++ would think them rare and leave them
// scalar.
OMF_SIM_WIDELY_VECTORISED void compute_reals(const Instruction& instruction, Register& dst,
                                             const Register* a, const Register* b) {
  compute_real(instruction, core.numerics(), operands_of<float>(instruction, dst, a, b));
}

OMF_SIM_WIDELY_VECTORISED void compute_integers(const Instruction& instruction, Register& dst,
                                                const Register* a, const Register* b) {
  const Op op = instruction.op;
  if (op == Op::kDuplicate)
    return void(std::fill_n(words(&dst), kWords, uint32_t(instruction.scalar)));
  if (instruction.type == Type::kI32)
    return compute_integer(op, operands_of<int32_t>(instruction, dst, a, b));
  compute_integer(op, operands_of<uint32_t>(instruction, dst, a, b));
}

OMF_SIM_WIDELY_VECTORISED void compare_words(const Instruction& instruction, Relation relation,
                                             Register& dst, const Register& a, const Register* b,
                                             const Register& mask) {
  const auto run_as = [&]<class T>(T) {
    T holding[kWords];
    Operands<T> operands = operands_of<T>(instruction, dst, &a, b);
    operands.dst = holding;
    with_relation<T>(relation, run.arch, [&](auto holds) {
      operands.binary([=](T x, T y) { return std::bit_cast<T>(uint32_t(holds(x, y))); });
      compute_integer<uint32_t>(
          Op::kAnd, {words(&dst), reinterpret_cast<uint32_t*>(holding), words(&mask), 0, kWords});
    });
  };
  const Type type = instruction.type;
  type == Type::kFloat ? run_as(float())
  : type == Type::kI32 ? run_as(int32_t())
                       : run_as(uint32_t());
}

}  // namespace

[[gnu::flatten]] void lanewise(const Instruction& instruction, bool merges, Register& dst,
                               const Register* a, const Register* b, const Register* mask) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  const Register* const old = merges || reads_dst(op) ? &dst : nullptr;
  const bool shift_may_be_negative =
      (op == Op::kShiftLeft || op == Op::kShiftRight) && (b || instruction.scalar == UINT64_MAX);
  if (width_of(type) != 4 || !are_certain(a, b, mask, old) || (mask && !mask->sets_all_words) ||
      shift_may_be_negative) {
    return general::lanewise(instruction, merges, dst, a, b, mask);
  }
  issue(instruction.call, time_of(op, type, type));
  depend_on_all(a, b, mask, old);
  mark_written(dst, true);
  if (op == Op::kCast) return convert(instruction, core.numerics(), dst.bytes, a->bytes, kWords);
  const bool moves_bits = is_bitwise(op) || op == Op::kDuplicate;
  if (type == Type::kFloat && !moves_bits) return compute_reals(instruction, dst, a, b);
  compute_integers(instruction, dst, a, b);
}

[[gnu::flatten]] void change_type(const Instruction& instruction, int part, bool saturates,
                                  Register& dst, const Register& a, const Register* b,
                                  const Register& mask) {
  const Type to = instruction.type, from = instruction.source_type;
  if (instruction.op != Op::kCast || width_of(to) != 4 || width_of(from) != 4 ||
      !are_certain(&a, &mask) || !mask.sets_all_words) {
    return general::change_type(instruction, part, saturates, dst, a, b, mask);
  }
  issue(instruction.call, time_of(Op::kCast, to, from));
  depend_on_all(&a, &mask);
  mark_written(dst, true);
  convert(instruction, numerics_of_cast(saturates), dst.bytes, a.bytes, kWords);
}

[[gnu::flatten]] void compare(const Instruction& instruction, Relation relation, Register& dst,
                              const Register& a, const Register* b, const Register& mask) {
  const Type type = instruction.type;
  if (width_of(type) != 4 || !are_certain(&a, b, &mask)) {
    return general::compare(instruction, relation, dst, a, b, mask);
  }
  issue(instruction.call, kPaired);
  depend_on_all(&a, b, &mask);
  mark_written(dst, true);
  compare_words(instruction, relation, dst, a, b, mask);
}

OMF_SIM_WIDELY_VECTORISED void select(int width, Register& dst, const Register& a,
                                      const Register& b, const Register& mask) {
  if (width != 4 || !are_certain(&a, &b, &mask)) return general::select(width, dst, a, b, mask);
  issue("Select", kPaired);
  depend_on_all(&a, &b, &mask);
  mark_written(dst, true);
  choose_words(words(&dst), words(&a), words(&b), words(&mask));
}

OMF_SIM_WIDELY_VECTORISED void mask_logic(const char* call, Op op, Register& dst, const Register& a,
                                          const Register& b, const Register* mask) {
  if (!are_certain(&a, &b, mask)) return general::mask_logic(call, op, dst, a, b, mask);
  issue(call, kPaired);
  depend_on_all(&a, &b, mask);
  mark_written(dst, true);
  if (!mask) return void(std::memmove(dst.bytes, a.bytes, kBytes));  // only Move has none
  uint32_t bits[kWords] = {};
  compute_integer<uint32_t>(op, {bits, words(&a), words(&b), 0, kWords});
  compute_integer<uint32_t>(Op::kAnd, {words(&dst), bits, words(mask), 0, kWords});
}

OMF_SIM_WIDELY_VECTORISED void load_whole(Register& dst, const void* address) {
  issue("LoadAlign", kLoad, &dst);
  const Target target(address, kBlock);
  if (target.read_plainly<kBlocks>(dst.bytes)) return mark_written(dst, true);
  target.read(0, dst.bytes, dst.doubts, kBytes);
  mark_written(dst, !doubt_of(dst));
}

OMF_SIM_WIDELY_VECTORISED void store_words(void* address, const Register& src,
                                           const Register& mask) {
  if (!are_certain(&src, &mask) || !mask.sets_all_words)
    return store({4, 4}, address, src, nullptr, mask);
  issue("StoreAlign", kStore, &src);
  depend_on_all(&src, &mask);
  const Target target(address, kBlock);
  if (!target.write_plainly<kBlocks>(src.bytes)) target.write(0, src.bytes, kZeros.doubts, kBytes);
}

OMF_SIM_WIDELY_VECTORISED void load_mask(Spread spread, Register& dst, const void* address) {
  if (spread.repeat != 1 || spread.step != 1) return general::load_mask(spread, dst, address);
  issue("LoadAlign", kLoad, &dst);
  const Target target(address, kBlock);
  Register packed{Unset()};
  if (!target.read_plainly<1>(packed.bytes)) {
    target.read(0, packed.bytes, packed.doubts, kBlock);
    return assign(dst, spread_out(spread, expand_bits(packed, 0, kBlock)));
  }
  mark_written(dst, true);
  for (int i = 0; i < kBlock; ++i) {
    // Byte k keeps bit k of its copy, and the sum carries that to the byte's top.
    const uint64_t own_bits = packed.bytes[i] * kEachByte & 0x8040201008040201;
    words<uint64_t>(&dst)[i] = (own_bits + 0x7f * kEachByte) >> 7 & kEachByte;
  }
}

OMF_SIM_WIDELY_VECTORISED void store_mask(int step, void* address, const Register& mask) {
  if (step != 1 || !are_certain(&mask)) return general::store_mask(step, address, mask);
  issue("StoreAlign", kStore, &mask);
  depend_on_all(&mask);
  uint8_t packed[kBlock];
  // The product gathers the eight bits in its top byte.
  for (int i = 0; i < kBlock; ++i) packed[i] = words<uint64_t>(&mask)[i] * 0x0102040810204080 >> 56;
  const Target target(address, kBlock);
  if (!target.write_plainly<1>(packed)) target.write(0, packed, kZeros.doubts, kBlock);
}

}  // namespace omf_sim::reg
