// One-sided Jacobi for small complex128 matrices, one in each lane. LAPACK drops entries below
// about 50 eps of their neighbours, which at these sizes is more than the error bound allows.
//
// A column of m complex numbers is held as a real column of 2m: real parts, then imaginary parts.
#include <algorithm>

#include "kernel/cpu_graded.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_scaling.h"

namespace omf::op_svd {
namespace {

using V = matrix::SolverLanes<double>;

constexpr int kMaxParts = 2 * kMaxComplexSide * kMaxComplexSide;

void multiply(V* column, int length, const V& real, const V& imaginary) {
  for (int i = 0; i < length; ++i) {
    const V x = column[i], y = column[length + i];
    column[i] = fma(x, real, -y * imaginary);
    column[length + i] = fma(y, real, x * imaginary);
  }
}

class ComplexJacobi {
 public:
  static void solve(matrix::CpuGroup<V>& group) { ComplexJacobi(group).run(); }

 private:
  explicit ComplexJacobi(const matrix::CpuGroup<V>& group)
      : group_(group),
        m_(group.task().inputs[in::kA].rows),
        n_(group.task().inputs[in::kA].columns),
        long_columns_(group.task().outputs[long_factor_of(group.task())].columns) {}

  void run() {
    for (int part = 0; part < 2; ++part) {
      group_.read_into(in::kA, by_columns(w_ + part * m_, m_, n_, 2 * m_), part);
    }
    const Scaling<V> scaling(w_, 2 * m_, n_, 2 * m_);
    std::fill_n(v_, 2 * n_ * n_, V(0.0));
    for (int j = 0; j < n_; ++j) v(j)[j] = V(1.0);
    orthogonalize();
    for (int j = 0; j < n_; ++j) squares_[j] = short_dot(w(j), w(j), 2 * m_);
    sort();
    V values[kMaxComplexSide];
    for (int j = 0; j < n_; ++j) values[j] = sqrt(squares_[j]) * double(1 / kScale) * scaling.unit;
    group_.write(out::kS, scaling.poisoned(by_columns(values, n_, 1, 0)));
    if (long_columns_) {
      find_left_vectors();
      for (int j = 0; j < n_; ++j) {  // the short factor is the conjugate of the rotations
        for (int i = n_; i < 2 * n_; ++i) v(j)[i] = -v(j)[i];
      }
      for (int part = 0; part < 2; ++part) {
        const auto left = by_columns(u_ + part * m_, m_, long_columns_, 4 * m_);
        const auto right = by_columns(v_ + part * n_, n_, n_, 2 * n_);
        group_.write_at(long_factor_of(group_.task()), scaling.poisoned(left), 0, 0, part);
        group_.write_at(short_factor_of(group_.task()), scaling.poisoned(right), 0, 0, part);
      }
    }
    redo_graded_lanes<std::complex<double>>(group_.batch(), group_.first(), group_.count(),
                                            sqrt(squares_[0]), sqrt(squares_[n_ - 1]), scaling.unit,
                                            false);
  }

  V* w(int j) { return w_ + 2 * m_ * j; }
  V* v(int j) { return v_ + 2 * n_ * j; }

  // Turns the phase of q until p^H q is real, and then rotates as for real columns.
  bool rotate_pair(int p, int q) {
    ColumnPair<V> pair = matrix::measure(w(p), w(q), 2 * m_);
    const V real = pair.pq;
    const V imaginary = short_dot(w(p), w(q) + m_, m_) - short_dot(w(p) + m_, w(q), m_);
    pair.pq = sqrt(fma(real, real, imaginary * imaginary));
    const auto active = NeedsRotation{2 * m_}(pair);
    if (!any(active)) return false;
    const V cos = select(active, real / pair.pq, 1.0);
    const V sin = select(active, -imaginary / pair.pq, 0.0);
    const Rotation<V> by = rotation(pair, active);
    multiply(w(q), m_, cos, sin);
    rotate_columns(w(p), w(q), 2 * m_, by);
    if (!long_columns_) return true;
    multiply(v(q), n_, cos, sin);
    rotate_columns(v(p), v(q), 2 * n_, by);
    return true;
  }

  void orthogonalize() {
    bool moved = true;
    for (int sweep = 0; sweep < kMaxSweeps && moved; ++sweep) {
      moved = false;
      for (int p = 0; p < n_; ++p) {
        for (int q = p + 1; q < n_; ++q) moved |= rotate_pair(p, q);
      }
    }
  }

  void sort() {
    for (int end = n_; end > 1; --end) {
      for (int j = 0; j + 1 < end; ++j) {
        const auto rising = squares_[j] < squares_[j + 1];
        if (!any(rising)) continue;
        swap_where(rising, squares_ + j, squares_ + j + 1, 1);
        swap_where(rising, w(j), w(j + 1), 2 * m_);
        swap_where(rising, v(j), v(j + 1), 2 * n_);
      }
    }
  }

  // Each vector is followed in u_ by i times itself, so that real Gram-Schmidt against both is
  // complex Gram-Schmidt.
  void find_left_vectors() {
    for (int j = 0; j < long_columns_; ++j) {
      V* column = u_ + 4 * m_ * j;
      const V square = j < n_ ? squares_[j] : V(0.0), norm = sqrt(square);
      for (int i = 0; i < 2 * m_; ++i) column[i] = j < n_ ? w(j)[i] / norm : V(0.0);
      const auto missing = square <= kNegligible<double>;
      if (any(missing)) complete_column(u_, 2 * m_, 2 * j, missing);
      std::copy_n(column, 2 * m_, column + 2 * m_);
      multiply(column + 2 * m_, m_, V(0.0), V(1.0));
    }
  }

  V w_[kMaxParts], v_[kMaxParts], u_[2 * kMaxParts], squares_[kMaxComplexSide];
  const matrix::CpuGroup<V>& group_;
  const int m_, n_, long_columns_;
};

}  // namespace

void solve_complex(const CpuTask& batch, int64_t begin, int64_t end) {
  matrix::solve_in_lanes<ComplexJacobi, V>(batch, begin, end);
}

}  // namespace omf::op_svd
