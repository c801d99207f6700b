// The reverse rule of _derivatives.py, which explains it, for where no further derivative is taken.
// On batches of small matrices torch's operators take thirty times as long as the decomposition.
#pragma once

#include "kernel/cpu_rows.h"
#include "kernel/task.h"

namespace omf::eigh {

// (x_ij - x_ji) / (2 (w_j - w_i)), or 0 at a tie that the loss ignores.
template <class B, class V = typename B::Value>
OMF_INLINE V turn_of(const B& x, const B& values, const B& slopes, const B& noise, const V& close,
                     int32_t i, int32_t j) {
  using T = typename V::Scalar;
  V gap = values(0, j) * T(0.5) - values(0, i) * T(0.5), skew = (x(i, j) - x(j, i)) * T(0.5);
  auto exact = gap < Limits<T>::kMinNormal;
  auto apart = (abs(x(i, j)) <= noise(0, j)) & (abs(x(j, i)) <= noise(0, i));
  auto alike = (slopes(0, i) == slopes(0, j)) & ((slopes(0, j) == T(0)) | ~exact);
  auto cancels = abs(skew) <= noise(0, i) + noise(0, j);
  return select((exact | (gap <= close)) & (apart | (alike & cancels)), T(0), skew * T(0.5) / gap);
}

struct Gradient {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    using V = typename Group::Value;
    using T = typename V::Scalar;
    const auto vectors = group.read(kMatrix), given = group.read(kOfVectors);
    const int32_t n = vectors.rows;
    const auto rows = group.read(kValuesAndSlopes), values = rows.row(0), slopes = rows.row(1);
    const auto x = group.block(n, n), noise = group.block(1, n);
    const T rounding = T(2 * n) * Limits<T>::kEpsilon;

    for (int32_t i = 0; i < n; ++i) weigh_rows(x.row(i), vectors.column(i).transposed(), given);
    for (int32_t j = 0; j < n; ++j) {
      V sum(0);
      for (int32_t i = 0; i < n; ++i) sum = fma(abs(x(i, j)), rounding + Limits<T>::kEpsilon, sum);
      noise.set(0, j, sum);
    }
    V close = max(abs(values(0, 0)), abs(values(0, n - 1))) * rounding;
    for (int32_t j = 0; j < n; ++j) {
      x.set(j, j, slopes(0, j));
      for (int32_t i = 0; i < j; ++i) {
        V turn = turn_of(x, values, slopes, noise, close, i, j);
        x.set(i, j, turn);
        x.set(j, i, turn);
      }
    }

    for (int32_t i = 0; i < n; ++i) weigh_rows(given.row(i), vectors.row(i), x);
    for (int32_t j = 0; j < n; ++j) {
      for (int32_t i = 0; i <= j; ++i) {
        V entry = dot(given.row(i), vectors.row(j));
        x.set(i, j, entry);
        x.set(j, i, entry);
      }
    }
    group.write(kGradient, x);
  }
};

}  // namespace omf::eigh
