// One-sided Jacobi for small complex128 matrices, one in each lane. LAPACK drops entries below
// about 50 eps of their neighbours, which at these sizes is more than the error bound allows.
//
// A column of m complex numbers is held as a real column of 2m: real parts, then imaginary parts.
#include <cmath>

#include "kernel/cpu_graded.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_scaling.h"

namespace omf::svd {
namespace {

using V = SolverLanes<double>;

constexpr int kLanes = V::kSize;
constexpr int kMaxParts = 2 * kMaxComplexSide * kMaxComplexSide;

void multiply(V* column, int length, const V& real, const V& imaginary) {
  for (int i = 0; i < length; ++i) {
    const V x = column[i], y = column[length + i];
    column[i] = fma(x, real, -y * imaginary);
    column[length + i] = fma(y, real, x * imaginary);
  }
}

class Solver {
 public:
  explicit Solver(const Batch& batch)
      : batch_(batch), tall_(batch), m_(int(tall_.m)), n_(int(tall_.n)) {}

  // Matrices [first, first + count), at most one for each lane.
  void solve(int64_t first, int count) {
    first_ = first;
    count_ = count;
    const V unit = read();
    std::fill_n(v_, 2 * n_ * n_, V(0.0));
    for (int j = 0; j < n_; ++j) v(j)[j] = V(1.0);
    orthogonalize();
    for (int j = 0; j < n_; ++j) squares_[j] = short_dot(w(j), w(j), 2 * m_);
    sort();
    for (int j = 0; j < n_; ++j) {
      write(sqrt(squares_[j]) * double(1 / kScale) * unit, batch_.s, n_, j);
    }
    if (batch_.u) {
      // For a tall A = L S R^H the factors are L and R^H. For its transpose, conj(R) and L^T.
      find_left_vectors();
      write_factor(u_, 4 * m_, m_, int(tall_.columns), tall_.wide, 1, tall_.long_factor);
      write_factor(v_, 2 * n_, n_, n_, !tall_.wide, -1, tall_.short_factor);
    }
    redo_graded_lanes<std::complex<double>>(batch_, tall_, first, count, sqrt(squares_[0]),
                                            sqrt(squares_[n_ - 1]), unit, false);
  }

 private:
  V* w(int j) { return w_ + 2 * m_ * j; }
  V* v(int j) { return v_ + 2 * n_ * j; }

  // Loads and scales the matrices, and returns what kScale stands for in each. One that holds NaN
  // or inf is solved as a zero matrix and marked in poison_. Spare lanes repeat the last matrix.
  V read() {
    double entries[kMaxParts][kLanes], units[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t offset = batch_.offset(first_ + std::min(lane, count_ - 1));
      const double* matrix = static_cast<const double*>(batch_.a) + 2 * offset;
      double parts[kMaxParts];
      for (int part = 0; part < 2; ++part) {
        copy_to_columns(matrix + part, 2 * tall_.down, 2 * tall_.across, m_, n_, parts + part * m_,
                        2 * m_);
      }
      units[lane] = unit_of(parts, 2 * m_, n_, 2 * m_);
      const double inverse = 1 / units[lane];
      for (int i = 0; i < 2 * m_ * n_; ++i) {
        entries[i][lane] = std::isnan(inverse) ? 0 : parts[i] * inverse * double(kScale);
      }
    }
    for (int i = 0; i < 2 * m_ * n_; ++i) w_[i] = V::load(entries[i]);
    poison_ = V::load(units) * 0.0;
    return V::load(units);
  }

  // Turns the phase of q until p^H q is real, and then rotates as for real columns.
  bool rotate_pair(int p, int q) {
    ColumnPair<V> pair = measure(w(p), w(q), 2 * m_);
    const V real = pair.pq;
    const V imaginary = short_dot(w(p), w(q) + m_, m_) - short_dot(w(p) + m_, w(q), m_);
    pair.pq = sqrt(fma(real, real, imaginary * imaginary));
    const auto active = needs_rotation(pair, 2 * m_);
    if (!any(active)) return false;
    const V cos = select(active, real / pair.pq, 1.0);
    const V sin = select(active, -imaginary / pair.pq, 0.0);
    const Rotation<V> by = rotation(pair, active);
    multiply(w(q), m_, cos, sin);
    rotate_columns(w(p), w(q), 2 * m_, by);
    if (!batch_.u) return true;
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
    for (int j = 0; j < tall_.columns; ++j) {
      V* column = u_ + 4 * m_ * j;
      const V square = j < n_ ? squares_[j] : V(0.0), norm = sqrt(square);
      for (int i = 0; i < 2 * m_; ++i) column[i] = j < n_ ? w(j)[i] / norm : V(0.0);
      const auto missing = square <= kNegligible<double>;
      if (any(missing)) complete_column(u_, 2 * m_, 2 * j, missing);
      std::copy_n(column, 2 * m_, column + 2 * m_);
      multiply(column + 2 * m_, m_, V(0.0), V(1.0));
    }
  }

  // Stores position `at` of each matrix's output, which holds `size` doubles.
  void write(const V& value, void* output, int size, int at) const {
    double entries[kLanes];
    (value + poison_).store(entries);
    double* out = static_cast<double*>(output) + first_ * size + at;
    for (int lane = 0; lane < count_; ++lane) out[lane * size] = entries[lane];
  }

  void write_factor(const V* factor, int stride, int rows, int columns, bool transposed,
                    double imaginary_sign, void* output) const {
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows; ++i) {
        const int size = 2 * rows * columns, at = 2 * (transposed ? i * columns + j : j * rows + i);
        write(factor[j * stride + i], output, size, at);
        write(factor[j * stride + rows + i] * imaginary_sign, output, size, at + 1);
      }
    }
  }

  V w_[kMaxParts], v_[kMaxParts], u_[2 * kMaxParts], squares_[kMaxComplexSide];
  V poison_;  // NaN or +0, added to every output
  const Batch& batch_;
  const TallForm tall_;
  const int m_, n_;
  int64_t first_ = 0;
  int count_ = 0;
};

}  // namespace

void complex_jacobi(const Batch& batch, int64_t begin, int64_t end) {
  Solver solver(batch);
  for (int64_t first = begin; first < end; first += kLanes) {
    solver.solve(first, int(std::min<int64_t>(kLanes, end - first)));
  }
}

}  // namespace omf::svd
