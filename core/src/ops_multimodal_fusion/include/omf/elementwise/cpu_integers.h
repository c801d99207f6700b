// Integer lanes for the CPU: + - * and fma, between lanes and scalars.
#pragma once

#include "omf/cpu/simd.h"

namespace omf::engine {

// Word is unsigned, so that overflow wraps as in torch.
template <class Word>
struct Integers {
  using Scalar = Word;
  static constexpr bool kOnTile = false;
  static constexpr int kSize = simd::kBytes / sizeof(Word);
  typedef Word Values __attribute__((vector_size(simd::kBytes), aligned(sizeof(Word))));

  Values values;

  OMF_INLINE Integers(Word value) : values(value + Values{}) {}
  static OMF_INLINE Integers load(const Word* from) {
    return of(*reinterpret_cast<const Values*>(from));
  }
  OMF_INLINE void store(Word* to) const { *reinterpret_cast<Values*>(to) = values; }

  friend OMF_INLINE Integers operator+(Integers a, Integers b) { return of(a.values + b.values); }
  friend OMF_INLINE Integers operator-(Integers a, Integers b) { return of(a.values - b.values); }
  friend OMF_INLINE Integers operator*(Integers a, Integers b) { return of(a.values * b.values); }
  friend OMF_INLINE Integers fma(Integers a, Integers b, Integers c) { return a * b + c; }

 private:
  static OMF_INLINE Integers of(Values values) {
    Integers result(0);
    result.values = values;
    return result;
  }
};

}  // namespace omf::engine
