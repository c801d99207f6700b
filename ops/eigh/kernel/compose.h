// V diag(values) V^T, which is symmetric to the bit.
#pragma once

#include "declared/names.h"
#include "omf/matrix/block.h"

namespace omf::op_eigh {

// Sets row and column i of `result`, up to the diagonal, to the row `left` times V^T.
template <class B>
OMF_INLINE void set_symmetric_lines(const B& result, int32_t i, const B& left, const B& vectors) {
  weigh_rows(result.part(i, 0, 1, i + 1), left, vectors.above(i + 1).transposed());
  copy(result.part(0, i, i, 1).transposed(), result.part(i, 0, 1, i));
}

struct Compose {
  template <class Group>
  OMF_INLINE static void solve(Group& group) {
    const auto vectors = group.read(in::kVectors), values = group.read(in::kValues);
    const int32_t n = vectors.rows;
    const auto result = group.block(n, n), weighted = group.block(1, n);
    for (int32_t i = 0; i < n; ++i) {
      for (int32_t k = 0; k < n; ++k) weighted.set(0, k, vectors(i, k) * values(0, k));
      set_symmetric_lines(result, i, weighted, vectors);
    }
    group.write(out::kResult, result);
  }
};

}  // namespace omf::op_eigh
