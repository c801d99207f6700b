// Finds the matrices whose rows or columns differ too much in size for the kernels in lanes.
//
// Those kernels give up on a column far below the largest entry, and their QR does not pivot, so it
// buries small rows in the rounding errors of large ones. A matrix that is merely singular loses
// nothing by this, and stays on the fast path.
#pragma once

#include <complex>

#include "kernel/cpu_batch.h"
#include "kernel/rotation.h"

namespace omf::svd {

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

// Whether some of `count` lines are small but not zero, and fewer than `enough` are large.
template <class T, class Real>
bool lacks_large_lines(const T* matrix, int64_t count, int64_t line_stride, int64_t length,
                       int64_t stride, int64_t enough, Real large) {
  bool any_small = false;
  for (const T* line = matrix; count-- > 0; line += line_stride) {
    Real size = 0;
    for (int64_t i = 0; i < length && size <= large; ++i) {
      const T x = line[i * stride];
      size = std::max(size, std::abs(std::real(x)) + std::abs(std::imag(x)));
    }
    if (size > large && --enough == 0) return false;
    any_small |= size > 0 && size <= large;
  }
  return any_small;
}

// For a doubtful matrix. `least` is its least singular value, scaled so that `unit` became kScale.
template <class T, class Real>
bool is_graded(const Batch& batch, const TallForm& tall, int64_t index, Real least, Real unit) {
  const T* matrix = batch.matrix<T>(index);
  const Real large = unit * kSmallShare;
  // n large rows make the small ones harmless, unless they are themselves nearly dependent.
  const int64_t enough = least < kScale * kSmallShare * kSmallShare ? tall.m : tall.n;
  return lacks_large_lines(matrix, tall.m, tall.down, tall.n, tall.across, enough, large) ||
         (least < kLeastKept<Real> &&
          lacks_large_lines(matrix, tall.n, tall.across, tall.m, tall.down, tall.n, large));
}

// Calls redo(lane) for each graded matrix from `first` on, of which there is one in each of `count`
// lanes.
template <class T, class V, class Redo>
OMF_INLINE void for_graded_lanes(const Batch& batch, const TallForm& tall, int64_t first, int count,
                                 const V& largest, const V& least, const V& unit,
                                 bool has_been_reduced, const Redo& redo) {
  using Real = typename V::Scalar;
  const auto doubtful = is_doubtful<Real>(largest, least, has_been_reduced);
  if (!any(doubtful)) return;
  Real leasts[V::kSize], units[V::kSize];
  least.store(leasts);
  select(doubtful, unit, Real(0)).store(units);
  for (int lane = 0; lane < count; ++lane) {
    if (units[lane] > 0 && is_graded<T>(batch, tall, first + lane, leasts[lane], units[lane])) {
      redo(lane);
    }
  }
}

// Overwrites their results.
template <class T, class V>
OMF_INLINE void redo_graded_lanes(const Batch& batch, const TallForm& tall, int64_t first,
                                  int count, const V& largest, const V& least, const V& unit,
                                  bool has_been_reduced) {
  for_graded_lanes<T>(batch, tall, first, count, largest, least, unit, has_been_reduced,
                      [&](int lane) { solve_graded<T>(batch, first + lane); });
}

}  // namespace omf::svd
