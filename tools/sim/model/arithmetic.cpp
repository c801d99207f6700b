#include "arithmetic.h"

#include <algorithm>
#include <cstring>

#include "operations.h"

namespace omf_sim {
namespace {

constexpr int64_t kChunk = 512;

OMF_SIM_VECTORISED void compute_float(const Instruction& instruction, Numerics numerics,
                                      const Operands<float>& operands) {
  compute_real(instruction, numerics, operands);
}

// For sources in half precision. A float has over twice a half's digits, so rounding twice gives
// what rounding once would.
void compute_narrow(const Instruction& instruction, Numerics numerics, void* dst,
                    const uint16_t* src0, const uint16_t* src1, int64_t count) {
  const Type type = instruction.source_type;
  const bool saturates = numerics.saturates && type == Type::kHalf;
  const float scalar = widen(type, instruction.scalar);
  float a[kChunk], b[kChunk], d[kChunk];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t n = std::min(kChunk, count - at);
    widen_lanes(type, a, src0 + at, n);
    if (src1) widen_lanes(type, b, src1 + at, n);
    if (instruction.type == Type::kFloat) {
      compute_float(instruction, numerics,
                    {static_cast<float*>(dst) + at, a, src1 ? b : nullptr, scalar, n});
      continue;
    }
    uint16_t* narrow = static_cast<uint16_t*>(dst) + at;
    if (reads_dst(instruction.op)) widen_lanes(type, d, narrow, n);
    compute_float(instruction, numerics, {d, a, src1 ? b : nullptr, scalar, n});
    narrow_lanes(type, saturates, narrow, d, n);
  }
}

template <class T>
void compute_as(const Instruction& instruction, void* dst, const void* src0, const void* src1,
                int64_t count) {
  compute_integer<T>(instruction.op, {static_cast<T*>(dst), static_cast<const T*>(src0),
                                      static_cast<const T*>(src1), T(instruction.scalar), count});
}

OMF_SIM_VECTORISED void compute_words(const Instruction& instruction, bool is_signed, void* dst,
                                      const void* src0, const void* src1, int64_t count) {
  if (is_signed) return compute_as<int32_t>(instruction, dst, src0, src1, count);
  compute_as<uint32_t>(instruction, dst, src0, src1, count);
}

}  // namespace

OMF_SIM_VECTORISED void fill(void* dst, int width, uint64_t bits, int64_t count) {
  as_words(width, [=]<class T>(T) { std::fill_n(static_cast<T*>(dst), count, T(bits)); });
}

void compute(const Instruction& instruction, Numerics numerics, void* dst, const void* src0,
             const void* src1, int64_t count) {
  const Op op = instruction.op;
  const Type type = instruction.type;
  if (op == Op::kCast) return convert(instruction, numerics, dst, src0, count);
  if (op == Op::kDuplicate) return fill(dst, width_of(type), instruction.scalar, count);
  const auto on_integers = [&]<class T>(T) {
    // Other widths hold masks or are rare, and a second version of each is slow to compile.
    if constexpr (sizeof(T) == 4) {
      compute_words(instruction, std::is_signed_v<T>, dst, src0, src1, count);
    } else {
      compute_as<T>(instruction, dst, src0, src1, count);
    }
  };
  if (!is_real(type) || is_bitwise(op)) {
    return as_integers(!is_real(type)         ? type
                       : type == Type::kFloat ? Type::kU32
                                              : Type::kU16,
                       on_integers);
  }
  if (instruction.source_type == Type::kFloat) {
    return compute_float(instruction, numerics,
                         {static_cast<float*>(dst), static_cast<const float*>(src0),
                          static_cast<const float*>(src1), from_bits(instruction.scalar), count});
  }
  compute_narrow(instruction, numerics, dst, static_cast<const uint16_t*>(src0),
                 static_cast<const uint16_t*>(src1), count);
}

void reduce_tree(Op op, Type type, Numerics numerics, void* values, int64_t count) {
  as_words(width_of(type), [&]<class T>(T) {
    T *level = static_cast<T*>(values), even[kChunk], odd[kChunk];
    for (; count > 1; count = (count + 1) / 2) {
      for (int64_t at = 0; at < count / 2; at += kChunk) {
        const int64_t pairs = std::min(kChunk, count / 2 - at);
        for (int64_t i = 0; i < pairs; ++i) {
          even[i] = level[2 * (at + i)];
          odd[i] = level[2 * (at + i) + 1];
        }
        compute({"", op, type, type}, numerics, level + at, even, odd, pairs);
      }
      if (count % 2) level[count / 2] = level[count - 1];
    }
  });
}

}  // namespace omf_sim
