// Finds the matrices whose rows or columns differ too much in size for the kernels in lanes.
//
// Those kernels give up on a column far below the largest entry, and their QR does not pivot, so it
// buries small rows in the rounding errors of large ones. A matrix that is merely singular loses
// nothing by this, and stays on the fast path.
#pragma once

#include <complex>

#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"

namespace omf::op_svd {

// A row or column is small if its entries are below this share of the largest.
constexpr float kSmallShare = 0x1p-8f;

// A scaled singular value above this shows that Jacobi left no column alone.
template <class T>
constexpr T kLeastKept = T(sizeof(T) == 4 ? 0x1p-14f : 0x1p-60f);
static_assert(kLeastKept<float> * kLeastKept<float> == 16 * kNegligible<float>);
static_assert(kLeastKept<double> * kLeastKept<double> == 16 * kNegligible<double>);

// Where the extreme singular values, still scaled, call for a look at the entries.
template <class T, class V>
OMF_INLINE auto is_doubtful(const V& largest, const V& least, bool has_been_reduced) {
  return (largest > T(0)) & (least < (has_been_reduced ? T(kSmallShare * kScale) : kLeastKept<T>));
}

// Whether some rows are small but not zero, and fewer than `enough` are large.
template <class T, class Real>
bool lacks_large_rows(const Strided<const T>& a, int32_t enough, Real large) {
  bool any_small = false;
  for (int32_t i = 0; i < a.rows; ++i) {
    Real size = 0;
    for (int32_t j = 0; j < a.columns && size <= large; ++j) {
      size = std::max(size, std::abs(std::real(a(i, j))) + std::abs(std::imag(a(i, j))));
    }
    if (size > large && --enough == 0) return false;
    any_small |= size > 0 && size <= large;
  }
  return any_small;
}

// For a doubtful matrix. `least` is its least singular value, scaled so that `unit` became kScale.
template <class T, class Real>
bool is_graded(const Strided<const T>& a, Real least, Real unit) {
  const Real large = unit * kSmallShare;
  // n large rows make the small ones harmless, unless they are themselves nearly dependent.
  const int32_t enough = least < kScale * kSmallShare * kSmallShare ? a.rows : a.columns;
  return lacks_large_rows(a, enough, large) ||
         (least < kLeastKept<Real> && lacks_large_rows(a.transposed(), a.columns, large));
}

// The lanes whose matrix has a row or column that Jacobi would give up on, and is_graded with a
// `least` of zero. They need no first attempt.
template <class V>
OMF_INLINE typename V::Mask find_plainly_graded(const matrix::CpuGroup<V>& group,
                                                const V& least_entry, const V& unit) {
  using T = typename V::Scalar;
  const V tiny = unit * (kLeastKept<T> / kScale);
  const auto has_tiny_entry = least_entry < tiny;
  if (!any(has_tiny_entry)) return has_tiny_entry;
  T limits[V::kSize], found[V::kSize];
  select(has_tiny_entry, tiny, T(0)).store(limits);
  for (int lane = 0; lane < group.count(); ++lane) {
    const auto a = group.batch().template input<T>(in::kA, group.first() + lane);
    found[lane] = limits[lane] > 0 && (lacks_large_rows(a, a.columns, limits[lane]) ||
                                       lacks_large_rows(a.transposed(), a.columns, limits[lane]));
  }
  std::fill(found + group.count(), found + V::kSize, found[group.count() - 1]);
  return V::load(found) > T(0);
}

// Calls redo(lane) for each graded matrix from `first` on, of which there is one in each of `count`
// lanes.
template <class T, class V, class Redo>
OMF_INLINE void for_graded_lanes(const CpuTask& batch, int64_t first, int count, const V& largest,
                                 const V& least, const V& unit, bool has_been_reduced,
                                 const Redo& redo) {
  using Real = typename V::Scalar;
  const auto doubtful = is_doubtful<Real>(largest, least, has_been_reduced);
  if (!any(doubtful)) return;
  Real leasts[V::kSize], units[V::kSize];
  least.store(leasts);
  select(doubtful, unit, Real(0)).store(units);
  for (int lane = 0; lane < count; ++lane) {
    if (!(units[lane] > 0)) continue;
    if (is_graded(batch.input<T>(in::kA, first + lane), leasts[lane], units[lane])) redo(lane);
  }
}

// Overwrites their results.
template <class T, class V>
OMF_INLINE void redo_graded_lanes(const CpuTask& batch, int64_t first, int count, const V& largest,
                                  const V& least, const V& unit, bool has_been_reduced) {
  for_graded_lanes<T>(batch, first, count, largest, least, unit, has_been_reduced,
                      [&](int lane) { solve_graded(problem_at<T>(batch, first + lane)); });
}

}  // namespace omf::op_svd
