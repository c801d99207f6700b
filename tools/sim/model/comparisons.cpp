// The values of Compare and Select.
#include <algorithm>
#include <cstring>

#include "arithmetic.h"
#include "operations.h"

namespace omf_sim {
namespace {

template <class T, class F>
void pack_bits(uint8_t* dst, const T* a, const T* b, T scalar, int64_t count, F holds) {
  for (int64_t at = 0; at < count; at += 32) {
    uint32_t word = 0;
    if (b) {
#pragma GCC unroll 1
      for (int i = 0; i < 32; ++i) word |= uint32_t(holds(a[at + i], b[at + i])) << i;
    } else {
#pragma GCC unroll 1
      for (int i = 0; i < 32; ++i) word |= uint32_t(holds(a[at + i], scalar)) << i;
    }
    std::memcpy(dst + at / 8, &word, sizeof word);
  }
}

template <class T>
void compare_as(Relation relation, int arch, uint8_t* dst, const void* src0, const void* src1,
                T scalar, int64_t count) {
  with_relation<T>(relation, arch, [&](auto holds) {
    pack_bits(dst, static_cast<const T*>(src0), static_cast<const T*>(src1), scalar, count, holds);
  });
}

template <class T>
void select_as(T* dst, const uint8_t* mask, const T* a, const T* b, T scalar, int64_t count) {
  const auto run = [&](auto otherwise) {
    for (int64_t at = 0; at < count; at += 32) {
      uint32_t word;  // the mask's last block is whole, so this stays within its buffer
      std::memcpy(&word, mask + at / 8, sizeof word);
      const int n = std::min<int64_t>(32, count - at);
#pragma GCC ivdep
      for (int i = 0; i < n; ++i) {
        const T first = a[at + i], second = otherwise(at + i);
        dst[at + i] = word >> i & 1 ? first : second;
      }
    }
  };
  b ? run([=](int64_t i) { return b[i]; }) : run([=](int64_t) { return scalar; });
}

}  // namespace

OMF_SIM_VECTORISED void compare_lanes(Type type, Relation relation, int arch, uint8_t* dst,
                                      const void* src0, const void* src1, uint64_t scalar,
                                      int64_t count) {
  if (type == Type::kFloat)
    return compare_as(relation, arch, dst, src0, src1, from_bits(scalar), count);
  if (!is_real(type)) {
    return as_integers(
        type, [&]<class T>(T) { compare_as(relation, arch, dst, src0, src1, T(scalar), count); });
  }
  constexpr int64_t kChunk = 512;
  float a[kChunk], b[kChunk];
  for (int64_t at = 0; at < count; at += kChunk) {
    const int64_t n = std::min(kChunk, count - at);
    widen_lanes(type, a, static_cast<const uint16_t*>(src0) + at, n);
    if (src1) widen_lanes(type, b, static_cast<const uint16_t*>(src1) + at, n);
    compare_as(relation, arch, dst + at / 8, a, src1 ? b : nullptr, widen(type, scalar), n);
  }
}

OMF_SIM_VECTORISED void select_lanes(int width, void* dst, const uint8_t* mask, const void* src0,
                                     const void* src1, uint64_t scalar, int64_t count) {
  as_words(width, [&]<class T>(T) {
    select_as(static_cast<T*>(dst), mask, static_cast<const T*>(src0), static_cast<const T*>(src1),
              T(scalar), count);
  });
}

}  // namespace omf_sim
