// On the CPU, graded float32 matrices are solved in float64. Jacobi alone keeps the small values of
// a definite matrix, but those of an indefinite one can be left by cancellation.
#pragma once

#include <vector>

#include "kernel/cpu_rows.h"
#include "kernel/jacobi.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_eigh {

// What Jacobi asks of a group, for lanes of any type.
struct WideGroup {
  bool wants_vectors;

  bool wants(int) const { return wants_vectors; }
  OMF_INLINE bool any(const auto& mask) const { return matrix::any_lane(mask); }
};

// It replaces graded.h's. The other lanes are widened and narrowed, which changes nothing.
template <class Group, int K, int Bytes, class Mask>
OMF_SELDOM void diagonalize_graded(Group& group, const CpuBlock<Lanes<float, K, Bytes>> a,
                                   const CpuBlock<Lanes<float, K, Bytes>> vectors,
                                   const Mask lanes) {
  using V = Lanes<float, K, Bytes>;
  using Wide = Lanes<double, 2 * K, Bytes>;
  const int32_t n = a.rows;
  std::vector<Wide> entries(2 * n * n);
  const CpuBlock<Wide> both{{entries.data()}, 2 * n, n, n, 1};
  const auto of_a = both.above(n), of_vectors = both.below(n - 1);
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j < n; ++j) {
      of_a.set(i, j, a(i, j).widened());
      of_vectors.set(i, j, vectors(i, j).widened());
    }
  }
  WideGroup wide{group.wants(out::kEigenvectors)};
  diagonalize_by_jacobi<ByRatios>(wide, of_a, of_vectors,
                                  select(lanes, V(1), V(0)).widened() > 0.0);
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j < n; ++j) {
      a.set(i, j, V::narrowed(of_a(i, j)));
      vectors.set(i, j, V::narrowed(of_vectors(i, j)));
    }
  }
}

}  // namespace omf::op_eigh
