// Moves groups of matrices into lanes, decomposes them, and writes the factors out.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "kernel/cpu_batch.h"
#include "kernel/cpu_graded.h"
#include "kernel/cpu_householder.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_matrices.h"
#include "kernel/cpu_nearest_rotation.h"

namespace omf::svd {
namespace {

// `Size` is int, or an integral_constant for square matrices of a fixed size.
template <class V, class Size>
class Solver {
  using T = typename V::Scalar;

 public:
  Solver(const Batch& batch, Size m, Size n) : batch_(batch), tall_(batch), m_(m), n_(n) {
    const int reduces = m > n, expands = reduces && batch.u, projects = bool(batch.rotation);
    const std::pair<V**, int> parts[] = {
        {&w_, n * n},
        {&v_, n * n},
        {&s_, n},
        {&y_, reduces * n * (m | 1)},
        {&tau_, reduces * n},
        {&scratch_, expands * LongFactor<T, V>::scratch_size(n, int(tall_.columns))},
        {&line_, expands * m},
        {&result_, projects * 2 * n * n}};
    size_t total = 0;
    for (const auto& part : parts) total += part.second;
    workspace_ = Workspace<V>(total);
    V* next = workspace_.get();
    std::fill_n(next, total, V(T(0)));
    for (const auto& [start, size] : parts) *start = std::exchange(next, next + size);
  }

  // Matrices [first, first + count), at most one for each lane.
  void solve(int64_t first, int count) {
    group_ = {first, count};
    const Reflectors<T, V> q{y_, tau_, m_, m_ | 1, n_};
    V* const a = m_ > n_ ? y_ : w_;
    const int stride = m_ > n_ ? q.stride : int(n_);
    group_.read(a, static_cast<const T*>(batch_.a), batch_.dimensions, {m_, tall_.down, 1},
                {n_, tall_.across, stride});
    group_.scale(a, m_, n_, stride);
    const V unit = group_.unit;
    if (m_ > n_) q.factor(w_);
    decompose_square(w_, s_, batch_.u || batch_.rotation ? v_ : nullptr, n_);

    // Without a small entry no line is small, which spares most singular matrices a second look.
    const V largest = select(group_.least_entry > unit * T(kSmallShare), T(0), s_[0]);
    const V least = s_[n_ - 1];
    if (batch_.rotation) {
      // One small value alone does no harm, since its vectors follow from the others.
      const V in_doubt = select(s_[std::max(n_ - 2, 0)] > kSmallShare * kScale, T(0), largest);
      for_graded_lanes<T>(batch_, tall_, first, count, in_doubt, least, unit, false,
                          [this](int lane) { take_graded_vectors(lane); });
      return write_rotation();
    }
    for (int j = 0; j < n_; ++j) s_[j] = s_[j] * T(1 / kScale) * unit;
    group_.write(s_, static_cast<T*>(batch_.s), n_, {n_, 1, 1});
    if (batch_.u) write_factors(q);
    redo_graded_lanes<T>(batch_, tall_, first, count, largest, least, unit, m_ > n_);
  }

 private:
  // Column-major Vh is row-major V, so whichever factor becomes Vh is transposed.
  OMF_INLINE void write_factors(const Reflectors<T, V>& q) {
    write_square(v_, tall_.short_factor, !tall_.wide);
    m_ > n_ ? write_long_factor(q) : write_square(w_, tall_.long_factor, tall_.wide);
  }

  OMF_INLINE void write_square(V* x, void* output, bool transposed) const {
    const int n = n_;
    group_.write(x, static_cast<T*>(output), n * n, {n, transposed ? n : 1, 1},
                 {n, transposed ? 1 : n, n});
  }

  void take_graded_vectors(int lane) {
    T u[kMaxOrder * kMaxOrder], s[kMaxOrder], vh[kMaxOrder * kMaxOrder];
    Batch alone = batch_;
    alone.a = batch_.matrix<T>(group_.first + lane);
    alone.u = u, alone.s = s, alone.vh = vh, alone.rotation = nullptr;
    solve_graded<T>(alone, 0);
    T marks[V::kSize] = {};
    // Spare lanes repeat the last matrix, and are written over it.
    std::fill(marks + lane, marks + (lane + 1 < group_.count ? lane + 1 : V::kSize), T(1));
    const auto here = V::load(marks) > T(0);
    for (int j = 0, n = n_; j < n; ++j) {
      for (int i = 0; i < n; ++i) {
        w_[j * n + i] = select(here, u[j * n + i], w_[j * n + i]);
        v_[j * n + i] = select(here, vh[i * n + j], v_[j * n + i]);
      }
    }
  }

  void write_rotation() {
    const int size = n_ * n_;
    V* const spare = result_ + size;
    orient(w_, s_, v_, spare, n_);
    if (batch_.direction) {
      group_.read(result_, static_cast<const T*>(batch_.direction), matrix::BatchWalk(size),
                  {size, 1, 1}, {1, 0, 0});
      for (int j = 0; j < n_; ++j) s_[j] = s_[j] * T(1 / kScale);
      differentiate_rotation(w_, s_, v_, result_, spare, n_);
      const V inverse = T(1) / group_.unit;
      for (int i = 0; i < size; ++i) result_[i] = result_[i] * inverse;
    } else {
      sum_outer_products(w_, v_, result_, n_);
    }
    write_square(result_, batch_.rotation, false);
  }

  // Q [w 0; 0 I]: by columns into U, or for a wide matrix by rows into Vh.
  void write_long_factor(const Reflectors<T, V>& q) {
    const int columns = int(tall_.columns);
    const LongFactor<T, V> factor(q, w_, columns, scratch_);
    const int lines = tall_.wide ? m_ : columns, length = tall_.wide ? columns : m_;
    for (int l = 0; l < lines; ++l) {
      tall_.wide ? factor.row(l, line_) : factor.column(l, line_);
      group_.write(line_, static_cast<T*>(tall_.long_factor) + l * length, lines * length,
                   {length, 1, 1});
    }
  }

  Group<V> group_{};
  const Batch& batch_;
  const TallForm tall_;
  const Size m_, n_;
  Workspace<V> workspace_;
  V *w_, *v_, *s_, *y_, *tau_, *scratch_, *line_, *result_;
};

// The smallest kernels wait on square roots and divisions, so they interleave several registers.
template <class T>
using Interleaved = SolverLanes<T, 2>;

template <int N>
using Fixed = std::integral_constant<int, N>;

// From here on a column fills enough registers to be reduced on its own.
constexpr int kLongSide = 96;

bool is_small_square(const Batch& batch) {
  return batch.m == batch.n && batch.n >= 2 && batch.n <= 4;
}

template <class V, class Size>
void solve_range(const Batch& batch, Size m, Size n, int64_t begin, int64_t end) {
  solve_groups<V>(Solver<V, Size>(batch, m, n), begin, end);
}

}  // namespace

template <class T>
int64_t jacobi_group_size(const Batch& batch) {
  return is_small_square(batch) ? Interleaved<T>::kSize : SolverLanes<T>::kSize;
}

template <class T>
void jacobi(const Batch& batch, int64_t begin, int64_t end) {
  const int m = int(std::max(batch.m, batch.n)), n = int(batch.rank());
  using V = Interleaved<T>;
  if (m >= kLongSide) return jacobi_long<T>(batch, begin, end);
  if (!is_small_square(batch)) return solve_range<SolverLanes<T>>(batch, m, n, begin, end);
  if (n == 2) return solve_range<V>(batch, Fixed<2>{}, Fixed<2>{}, begin, end);
  if (n == 3) return solve_range<V>(batch, Fixed<3>{}, Fixed<3>{}, begin, end);
  return solve_range<V>(batch, Fixed<4>{}, Fixed<4>{}, begin, end);
}

template int64_t jacobi_group_size<float>(const Batch&);
template int64_t jacobi_group_size<double>(const Batch&);
template void jacobi<float>(const Batch&, int64_t, int64_t);
template void jacobi<double>(const Batch&, int64_t, int64_t);

}  // namespace omf::svd
