// Lends float lanes the spare digits and range of double. A tile has no double, so device code may
// include this header but never call it.
#pragma once

#include "omf/formula.h"

namespace omf {

// Runs a formula on the CPU's float lanes in double, and rounds its result once.
template <class Formula>
struct Widened {
  Formula formula;

  // Two registers at a time, which become four: more would spill.
  template <template <class, int, int> class Lanes, int K, int Bytes>
  OMF_INLINE Lanes<float, K, Bytes> operator()(const Lanes<float, K, Bytes>& x) const {
    constexpr int kStep = K % 2 == 0 ? 2 : 1;
    Lanes<float, K, Bytes> result;
#pragma GCC unroll 8
    for (int first = 0; first < K; first += kStep) {
      Lanes<float, kStep, Bytes> part;
      for (int i = 0; i < kStep; ++i) part.registers[i] = x.registers[first + i];
      part = part.narrowed(formula(part.widened()));
      for (int i = 0; i < kStep; ++i) result.registers[first + i] = part.registers[i];
    }
    return result;
  }
};

}  // namespace omf
