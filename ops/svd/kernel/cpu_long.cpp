// Matrices with one long side. Each is reduced by QR on its own, with lanes running down its
// columns, so that it stays in cache and a short batch wastes little. The triangles share lanes.
#include <algorithm>

#include "kernel/cpu_batch.h"
#include "kernel/cpu_graded.h"
#include "kernel/cpu_householder.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_matrices.h"
#include "kernel/cpu_single.h"

namespace omf::svd {
namespace {

template <class T>
class LongSolver {
  using V = SolverLanes<T>;
  static constexpr int kLanes = V::kSize;

 public:
  LongSolver(const Batch& batch, int64_t count)
      : batch_(batch),
        tall_(batch),
        m_(int(tall_.m)),
        n_(int(tall_.n)),
        stride_(m_ | 16),  // keeps columns in different cache sets
        kept_(batch.u ? int(std::min<int64_t>(count, kLanes)) : 1),
        reflectors_(kept_ * n_ * (stride_ + 1)),
        scratch_(LongFactor<T, T>::scratch_size(n_, tall_.columns)),
        square_(n_ * n_),
        lanes_(n_ * (2 * n_ + 1)) {}

  void solve(int64_t first, int count) {
    V *w = lanes_.get(), *s = w + n_ * n_, *v = s + n_;
    T units[kLanes] = {};
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < count) {  // spare lanes repeat the last triangle
        const Reflectors<T, T> q = reflectors(lane);
        units[lane] = read(first + lane, q.y);
        q.factor(square_.get());
      }
      for (int i = 0; i < n_ * n_; ++i) w[i].registers[0][lane] = square_[i];
    }
    decompose_square(w, s, batch_.u ? v : nullptr, n_);
    for (int lane = 0; lane < count; ++lane) write(first + lane, lane, units[lane], w, s, v);
    redo_graded_lanes<T>(batch_, tall_, first, count, s[0], s[n_ - 1], V::load(units), true);
  }

 private:
  Reflectors<T, T> reflectors(int lane) const {
    T* y = reflectors_.get() + lane % kept_ * n_ * (stride_ + 1);
    return {y, y + n_ * stride_, m_, stride_, n_};
  }

  // Returns what kScale stands for. A matrix that is not finite gives NaN, and is solved as zero.
  T read(int64_t index, T* y) const {
    copy_to_columns(batch_.matrix<T>(index), tall_.down, tall_.across, m_, n_, y, stride_);
    const T unit = unit_of(y, m_, n_, stride_), inverse = 1 / unit;
    for (T* column = y; column < y + n_ * stride_; column += stride_) {
      if (std::isnan(unit)) {
        std::fill_n(column, m_, T(0));
      } else {
        for (int i = 0; i < m_; ++i) column[i] = column[i] * inverse * T(kScale);
      }
    }
    return unit;
  }

  void write(int64_t index, int lane, T unit, const V* w, const V* s, const V* v) {
    T* values = static_cast<T*>(batch_.s) + index * n_;
    for (int j = 0; j < n_; ++j) values[j] = s[j].registers[0][lane] * T(1 / kScale) * unit;
    if (!batch_.u) return;

    const T poison = unit * 0;  // NaN or +0
    T* small = static_cast<T*>(tall_.short_factor) + index * n_ * n_;
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        small[tall_.wide ? j * n_ + i : i * n_ + j] = v[j * n_ + i].registers[0][lane] + poison;
        square_[j * n_ + i] = w[j * n_ + i].registers[0][lane] + poison;
      }
    }

    const int64_t columns = tall_.columns;
    T* large = static_cast<T*>(tall_.long_factor) + index * m_ * columns;
    if (std::isnan(unit)) return std::fill(large, large + m_ * columns, unit);
    const LongFactor<T, T> factor(reflectors(lane), square_.get(), int(columns), scratch_.get());
    if (tall_.wide) {
      for (int i = 0; i < m_; ++i) factor.row(i, large + i * columns);
    } else {
      for (int j = 0; j < columns; ++j) factor.column(j, large + int64_t(j) * m_);
    }
  }

  const Batch& batch_;
  const TallForm tall_;
  const int m_, n_, stride_;
  const int kept_;  // matrices whose reflectors are needed at once
  const Workspace<T> reflectors_, scratch_, square_;
  const Workspace<V> lanes_;
};

}  // namespace

template <class T>
void jacobi_long(const Batch& batch, int64_t begin, int64_t end) {
  solve_groups<SolverLanes<T>>(LongSolver<T>(batch, end - begin), begin, end);
}

template void jacobi_long<float>(const Batch&, int64_t, int64_t);
template void jacobi_long<double>(const Batch&, int64_t, int64_t);

}  // namespace omf::svd
