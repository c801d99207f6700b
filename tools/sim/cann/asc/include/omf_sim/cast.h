// Cast, and the pairs of types and roundings that each chip offers it.
#pragma once

#include "omf_sim/operands.h"

namespace omf_sim {

struct Conversion {
  unsigned from, to;  // sets of types
  unsigned roundings_on_2201, roundings_on_3510;
};

// A bit for each Rounding; zero if the chip lacks the pair.
template <class To, class From>
__aicore__ constexpr unsigned cast_roundings() {
  using namespace types;
  constexpr unsigned plain = 1, rounded = 0b111110, odd = 64;
  // clang-format off
  constexpr Conversion kConversions[] = {
      {b8,               f16,             plain,                 plain},
      {i16 | f16 | bf16, f32,             plain,                 plain},
      {i32,              i16 | f16 | i64, plain,                 plain},
      {i64,              i32,             plain,                 plain},
      {i8,               i16 | i32,       0,                     plain},
      {u8,               u16 | u32,       0,                     plain},
      {i16,              u8 | i32 | u32,  0,                     plain},
      {u16,              u8 | u32,        0,                     plain},
      {i32 | u32,        u8 | i16 | u16,  0,                     plain},
      {i16,              f16,             rounded | plain,       rounded | plain},
      {i32,              f32,             rounded | plain,       rounded | plain},
      {f16,              b8,              rounded | plain,       rounded | plain},
      {f32,              f16,             rounded | plain | odd, rounded | plain | odd},
      {f16 | f32,        i16 | i32,       rounded,               rounded},
      {f32,              bf16 | f32 | i64, rounded,              rounded},
      {bf16,             i32,             rounded,               rounded},
      {i64,              f32,             rounded,               rounded},
      {f16,              bf16,            0,                     rounded},
      {bf16,             f16,             0,                     rounded},
  };
  // clang-format on
  for (const Conversion& row : kConversions) {
    if (offers<From>(row.from, row.from) && offers<To>(row.to, row.to)) {
      return kIs3510 ? row.roundings_on_3510 : row.roundings_on_2201;
    }
  }
  return 0;
}

}  // namespace omf_sim

namespace AscendC {

// In omf_sim::Rounding's order. Only the register API takes UNKNOWN.
enum class RoundMode : uint8_t {
  CAST_NONE,
  CAST_RINT,
  CAST_FLOOR,
  CAST_CEIL,
  CAST_ROUND,
  CAST_TRUNC,
  CAST_ODD,
  UNKNOWN
};

#define OMF_SIM_CAST(Name, tail, extent)                                                   \
  template <typename T, typename U, bool isSetMask = true>                                 \
  __aicore__ inline void Name(const LocalTensor<T>& dst, const LocalTensor<U>& src,        \
                              const RoundMode& roundMode, OMF_SIM_UNWRAP tail) {           \
    constexpr unsigned kRoundings = omf_sim::cast_roundings<T, U>();                       \
    OMF_SIM_TYPES(Name, kRoundings != 0);                                                  \
    omf_sim::cast({#Name, omf_sim::Op::kCast, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<U>, 0, \
                   omf_sim::Rounding(roundMode)},                                          \
                  kRoundings, dst.view_, src.view_, extent);                               \
  }
OMF_SIM_BOTH_FORMS(OMF_SIM_CAST, UnaryRepeatParams, Cast)
#undef OMF_SIM_CAST

// The factor of a cast from int32 to half.
__aicore__ inline void SetDeqScale(half scale) {
  omf_sim::set_dequantisation_scale(omf_sim::bits_of(scale));
}

#if __NPU_ARCH__ == 3510
template <typename T, RoundMode roundMode>
__aicore__ inline void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src,
                                const uint32_t count) {
  OMF_SIM_OFFERS(Truncate, T, none, reals | bf16);
  omf_sim::cast({"Truncate", omf_sim::Op::kCast, omf_sim::kTypeOf<T>, omf_sim::kTypeOf<T>, 0,
                 omf_sim::Rounding(roundMode)},
                omf_sim::cast_roundings<float, float>(), dst.view_, src.view_,
                omf_sim::extent(true, count));
}
#endif

}  // namespace AscendC
