// On the CPU, graded matrices are solved in float64. Jacobi in float32 keeps the small values of a
// definite matrix, but those of an indefinite one can be left by cancellation. It is the last
// resort here, after the quick ways of cpu_sorted.cpp and cpu_definite.cpp.
#pragma once

#include <vector>

#include "kernel/cpu_in_lanes.h"
#include "kernel/cpu_wide_group.h"
#include "kernel/jacobi.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_eigh {

template <int K, int Bytes, class Mask>
OMF_SELDOM void diagonalize_in_double(WideGroup wide, const CpuBlock<Lanes<double, K, Bytes>> a,
                                      const CpuBlock<Lanes<double, K, Bytes>> vectors,
                                      const Mask lanes) {
  diagonalize_by_jacobi<ByRatios>(wide, a, vectors, lanes);
}

// The other lanes are widened and narrowed, which changes nothing.
template <int K, int Bytes, class Mask>
OMF_SELDOM void diagonalize_in_double(WideGroup wide, const CpuBlock<Lanes<float, K, Bytes>> a,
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
  diagonalize_in_double(wide, of_a, of_vectors, select(lanes, V(1), V(0)).widened() > 0.0);
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j < n; ++j) {
      a.set(i, j, V::narrowed(of_a(i, j)));
      vectors.set(i, j, V::narrowed(of_vectors(i, j)));
    }
  }
}

constexpr int kLeastQuickOrder = 6;  // below it, plain Jacobi is as quick

// Returns the lanes that are left.
template <class V, class Mask>
OMF_SELDOM Mask take_quick_ways(const CpuBlock<V> a, const CpuBlock<V> vectors, bool wants_vectors,
                                const Mask lanes, int in_use) {
  using T = typename V::Scalar;
  const int32_t n = a.rows;
  T marks[V::kSize], is_spare[V::kSize] = {};
  select(lanes, V(1), V(0)).store(marks);
  const bool was_last_marked = marks[in_use - 1] > 0;
  T* const of_vectors = wants_vectors ? reinterpret_cast<T*>(vectors.first.entry) : nullptr;
  const InLanes<T> given{reinterpret_cast<T*>(a.first.entry), n, V::kSize};
  const InLanes<T> found{of_vectors, n, V::kSize};
  if (sizeof(T) == 4) diagonalize_sorted(given, found, marks, in_use, true);
  diagonalize_definite(given, found, marks, in_use);
  diagonalize_sorted(given, found, marks, in_use, false);
  if (in_use < V::kSize && was_last_marked && marks[in_use - 1] == 0) {
    std::fill(marks + in_use, marks + V::kSize, T(0));
    std::fill(is_spare + in_use, is_spare + V::kSize, T(1));
    const auto repeat_last = [&, spare = V::load(is_spare) > T(0)](V& x) {
      x = select(spare, matrix::lane_of(x, in_use - 1), x);
    };
    for (int32_t i = 0; i < n; ++i) repeat_last(*a.place(i, i).entry);
    for (int32_t i = 0; wants_vectors && i < n * n; ++i) repeat_last(vectors.first.entry[i]);
  }
  return V::load(marks) > T(0);
}

// It replaces graded.h's.
template <class Group, class V, class Mask>
OMF_INLINE void diagonalize_graded(Group& group, const CpuBlock<V> a, const CpuBlock<V> vectors,
                                   Mask lanes) {
  const WideGroup wide{group.wants(out::kEigenvectors)};
  if (a.rows >= kLeastQuickOrder) {
    lanes = take_quick_ways(a, vectors, wide.wants_vectors, lanes, group.count());
  }
  if (wide.any(lanes)) diagonalize_in_double(wide, a, vectors, lanes);
}

}  // namespace omf::op_eigh
