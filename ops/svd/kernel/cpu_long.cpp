// Matrices with one long side. Each is reduced by QR on its own, with lanes running down its
// columns, so that it stays in cache and a short batch wastes little. The triangles share lanes.
#include <algorithm>

#include "kernel/cpu_graded.h"
#include "kernel/cpu_householder.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_problem.h"
#include "kernel/cpu_single.h"

namespace omf::op_svd {
namespace {

template <class T>
class LongSolver {
  using V = SolverLanes<T>;
  static constexpr int kLanes = V::kSize;

 public:
  LongSolver(const CpuTask& batch, int64_t count)
      : batch_(batch),
        m_(batch.task.inputs[in::kA].rows),
        n_(batch.task.inputs[in::kA].columns),
        long_columns_(batch.task.outputs[long_factor_of(batch.task)].columns),
        stride_(m_ | 16),  // keeps columns in different cache sets
        kept_(long_columns_ ? int(std::min<int64_t>(count, kLanes)) : 1),
        reflectors_(kept_ * n_ * (stride_ + 1)),
        scratch_(LongFactor<T, T>::scratch_size(n_, long_columns_)),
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
    decompose_square(w, s, long_columns_ ? v : nullptr, n_, count);
    for (int lane = 0; lane < count; ++lane) write(first + lane, lane, units[lane], w, s, v);
    redo_graded_lanes<T>(batch_, first, count, s[0], s[n_ - 1], V::load(units), true);
  }

 private:
  Reflectors<T, T> reflectors(int lane) const {
    T* y = reflectors_.get() + lane % kept_ * n_ * (stride_ + 1);
    return {y, y + n_ * stride_, m_, stride_, n_};
  }

  // Returns what kScale stands for. A matrix that is not finite gives NaN, and is solved as zero.
  T read(int64_t index, T* y) const {
    copy_to_columns(batch_.input<T>(in::kA, index), y, stride_);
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
    const auto [a, values, long_factor, short_factor] = problem_at<T>(batch_, index);
    for (int j = 0; j < n_; ++j) values[j] = s[j].registers[0][lane] * T(1 / kScale) * unit;
    if (!long_columns_) return;

    const T poison = unit * 0;  // NaN or +0
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        short_factor(i, j) = v[j * n_ + i].registers[0][lane] + poison;
        square_[j * n_ + i] = w[j * n_ + i].registers[0][lane] + poison;
      }
    }

    const int64_t columns = long_columns_;
    T* large = long_factor.data;
    if (std::isnan(unit)) return std::fill(large, large + m_ * columns, unit);
    const LongFactor<T, T> factor(reflectors(lane), square_.get(), int(columns), scratch_.get());
    if (batch_.task.settings[setting::kIsWide]) {
      for (int i = 0; i < m_; ++i) factor.row(i, large + i * columns);
    } else {
      for (int j = 0; j < columns; ++j) factor.column(j, large + int64_t(j) * m_);
    }
  }

  const CpuTask& batch_;
  const int m_, n_, long_columns_, stride_;
  const int kept_;  // matrices whose reflectors are needed at once
  const Workspace<T> reflectors_, scratch_, square_;
  const Workspace<V> lanes_;
};

}  // namespace

template <class T>
void solve_long(const CpuTask& batch, int64_t begin, int64_t end) {
  constexpr int64_t kLanes = SolverLanes<T>::kSize;
  LongSolver<T> solver(batch, end - begin);
  for (int64_t first = begin; first < end; first += kLanes) {
    solver.solve(first, int(std::min(kLanes, end - first)));
  }
}

template void solve_long<float>(const CpuTask&, int64_t, int64_t);
template void solve_long<double>(const CpuTask&, int64_t, int64_t);

}  // namespace omf::op_svd
