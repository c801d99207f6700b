// Long sums over columns, in two forms. An entry is either lanes, one matrix in each, or a scalar
// of a single matrix, and then the lanes run down the column.
#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>

#include "omf/matrix/cpu_lanes.h"

namespace omf::op_svd {

using matrix::SolverLanes;
using std::copysign;
using std::sqrt;

template <std::floating_point T>
OMF_INLINE T fma(T a, T b, T c) {
  return a * b + c;
}

template <std::floating_point T>
OMF_INLINE T select(bool condition, T a, T b) {
  return condition ? a : b;
}

// Four running sums hide the latency; restarting them keeps long columns accurate.
template <class V, class Term>
OMF_INLINE V long_sum(int length, const Term& add_term) {
  const V zero(0);
  V total = zero;
  int i = 0;
  while (i + 4 <= length) {
    V sums[4] = {zero, zero, zero, zero};
    for (const int stop = std::min(length, i + 256); i + 4 <= stop; i += 4) {
      for (int k = 0; k < 4; ++k) sums[k] = add_term(i + k, sums[k]);
    }
    total = total + ((sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
  for (; i < length; ++i) total = add_term(i, total);
  return total;
}

template <class V>
V long_dot(const V* x, const V* y, int length) {
  return long_sum<V>(length, [&](int i, const V& sum) { return fma(x[i], y[i], sum); });
}

template <std::floating_point T>
T long_dot(const T* x, const T* y, int length) {
  using V = SolverLanes<T>;
  T parts[V::kSize];
  long_sum<V>(length / V::kSize, [&](int i, const V& sum) {
    return fma(V::load(x + i * V::kSize), V::load(y + i * V::kSize), sum);
  }).store(parts);
  T rest = 0;
  for (int i = length - length % V::kSize; i < length; ++i) rest += x[i] * y[i];
  for (int half = V::kSize / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) parts[i] += parts[i + half];
  }
  return parts[0] + rest;
}

// y += weight x
template <class E>
void add_multiple(E* __restrict y, const E* __restrict x, const E weight, int length) {
#pragma GCC unroll 2
  for (int i = 0; i < length; ++i) y[i] = fma(x[i], weight, y[i]);
}

// `count` lines of a matrix, and a weight for each.
template <class E>
struct Combination {
  const E* weights;
  int weight_stride;
  const E* lines;
  int line_stride;
  int count;

  // Sums from position i in whole blocks of kWidth Items, and returns where it stopped.
  template <class Item, int kWidth, class Load, class Store>
  OMF_INLINE int sum_blocks(int i, int length, const Load& load, const Store& store) const {
    constexpr int kStep = sizeof(Item) / sizeof(E);
    for (; i + kWidth * kStep <= length; i += kWidth * kStep) {
      Item sums[kWidth];
      for (Item& sum : sums) sum = Item(0);
      for (int k = 0; k < count; ++k) {
        const Item weight(weights[k * weight_stride]);
        const E* line = lines + k * line_stride + i;
        for (int b = 0; b < kWidth; ++b) sums[b] = fma(weight, load(line + b * kStep), sums[b]);
      }
      for (int b = 0; b < kWidth; ++b) store(sums[b], i + b * kStep);
    }
    return i;
  }

  // Writes the weighted sum of the lines.
  void sum_into(E* out, int length) const {
    const auto load = [](const E* from) { return *from; };
    const auto store = [out](const E& sum, int i) { out[i] = sum; };
    int i = 0;
    if constexpr (std::floating_point<E>) {
      using V = SolverLanes<E>;
      const auto load_lanes = [](const E* from) { return V::load(from); };
      const auto store_lanes = [out](const V& sum, int i) { sum.store(out + i); };
      i = sum_blocks<V, 8>(i, length, load_lanes, store_lanes);
      i = sum_blocks<V, 1>(i, length, load_lanes, store_lanes);
    } else {
      i = sum_blocks<E, 4>(i, length, load, store);
    }
    sum_blocks<E, 1>(i, length, load, store);
  }
};

}  // namespace omf::op_svd
