// Part of a matrix's row in registers.
//
// It is two halves, which overlap in memory if the row is shorter than both. So no instruction set
// needs masks, and nothing outside the row is read or written.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "omf/cpu/simd.h"

namespace omf::op_matmul {

template <class T, int kBytes>
using Register = typename simd::Register<T, kBytes>::Values;

template <class To>
OMF_INLINE To read(const void* from) {
  To value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class From>
OMF_INLINE void write(void* to, From value) {
  std::memcpy(to, &value, sizeof value);
}

using simd::fma;
#if defined(__AVX2__)
OMF_INLINE Register<float, 16> fma(Register<float, 16> a, Register<float, 16> b,
                                   Register<float, 16> c) {
  return _mm_fmadd_ps(a, b, c);
}
OMF_INLINE Register<double, 16> fma(Register<double, 16> a, Register<double, 16> b,
                                    Register<double, 16> c) {
  return _mm_fmadd_pd(a, b, c);
}
#endif

// The bits of a register, from kBytes at each of two places.
template <int kBytes>
OMF_INLINE auto joined(const void* low, const void* high) {
  if constexpr (kBytes == 4) return Register<float, 16>{read<float>(low), read<float>(high)};
  if constexpr (kBytes == 8) return Register<double, 16>{read<double>(low), read<double>(high)};
#if defined(__AVX2__)
  if constexpr (kBytes == 16) return _mm256_set_m128(read<__m128>(high), read<__m128>(low));
#endif
#if defined(__AVX512F__)
  if constexpr (kBytes == 32) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(read<__m256>(low)), read<__m256>(high), 1);
  }
#endif
}

template <int kBytes, class Values>
OMF_INLINE auto halves(Values values) {
  using Word = std::conditional_t<kBytes == 4, float, double>;
  const auto x = simd::bit_cast<Register<Word, sizeof values>>(values);
  if constexpr (kBytes <= 8) {
    return std::pair<Word, Word>(x[0], x[1]);
  } else {
    using Half = Register<double, kBytes>;
    return [&]<int... kPlace>(std::integer_sequence<int, kPlace...>) {
      return std::pair(Half{x[kPlace]...}, Half{x[kPlace + sizeof...(kPlace)]...});
    }(std::make_integer_sequence<int, kBytes / 8>());
  }
}

// From kHalf to 2 kHalf entries. The second half starts `second` entries after the first.
template <class T, int kHalf>
struct Row {
  static constexpr int kHalfBytes = kHalf * sizeof(T);
  static constexpr int kRegisters = kHalfBytes == simd::kBytes ? 2 : 1;
  using Values = Register<T, std::clamp(2 * kHalfBytes, 16, simd::kBytes)>;

  Values registers[kRegisters];

  OMF_INLINE static Row load(const T* from, int64_t second) {
    if constexpr (kRegisters == 2) {
      return {{read<Values>(from), read<Values>(from + second)}};
    } else {
      return {{simd::bit_cast<Values>(joined<kHalfBytes>(from, from + second))}};
    }
  }

  OMF_INLINE void store(T* to, int64_t second) const {
    if constexpr (kRegisters == 2) {
      write(to, registers[0]);
      write(to + second, registers[1]);
    } else {
      const auto [low, high] = halves<kHalfBytes>(registers[0]);
      write(to, low);
      write(to + second, high);
    }
  }

  OMF_INLINE void add_multiple(T factor, const Row& row) {
    const Values factors = factor - Values{};  // unlike a sum, this keeps -0 and costs nothing
    for (int r = 0; r < kRegisters; ++r)
      registers[r] = fma(factors, row.registers[r], registers[r]);
  }
};

}  // namespace omf::op_matmul
