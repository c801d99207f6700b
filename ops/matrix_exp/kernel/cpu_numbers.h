// Matrices of order 1 are numbers, which need neither the series nor transposing.
#pragma once

#include <algorithm>

#include "declared/names.h"
#include "omf/cpu/math.h"
#include "omf/matrix/cpu_batch.h"

namespace omf::op_matrix_exp {

template <class T>
void exponentiate_numbers(const matrix::CpuTask& task, int64_t begin, int64_t end) {
  using V = Lanes<T, 2>;
  const matrix::BatchWalk& walk = task.input_walks[in::kA];
  const T* const from = static_cast<const T*>(task.inputs[in::kA]);
  T* const to = static_cast<T*>(task.outputs[out::kResult]);
  const bool spoils = task.task.settings[setting::kSpoils], is_dense = walk.steps_by(1);
  T spare[V::kSize] = {};
  for (int64_t first = begin; first < end; first += V::kSize) {
    const int64_t count = std::min<int64_t>(V::kSize, end - first);
    const bool is_whole = is_dense && count == V::kSize;
    for (int64_t i = 0; !is_whole && i < count; ++i) spare[i] = from[walk.offset(first + i)];
    const V x = V::load(is_whole ? from + first : spare);
    (spoils ? fma(x, T(0), exp(x)) : exp(x)).store(is_whole ? to + first : spare);
    if (!is_whole) std::copy_n(spare, count, to + first);
  }
}

}  // namespace omf::op_matrix_exp
