// One matrix whose rows or columns may differ in size by the whole range of its type.
//
// Householder QR that pivots both ways errs by little in each row and in each column, relative to
// its own size (Cox and Higham, 1998). It leaves a triangle with scaled rows, which Jacobi makes
// orthogonal in a few sweeps (Drmac and Veselic, 2008). All of it runs in a type whose range holds
// the fourth power of any result, so nothing is scaled.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>

#include "kernel/cpu_problem.h"
#include "kernel/rotation.h"

namespace omf::op_svd {
namespace {

static_assert(std::numeric_limits<long double>::max_exponent > 5 * 1024);

template <class T>
using Wide = std::conditional_t<
    std::is_same_v<T, float>, double,
    std::conditional_t<std::is_same_v<T, double>, long double, std::complex<long double>>>;

// What is left of a matrix can be a product of many small entries. A column with a squared norm
// below this counts as zero: it is 2^-30 of the input type's least number, or less. Jacobi shrinks
// the others by at most 2^-32, so their fourth powers stay normal.
template <class Real>
constexpr Real kLeastSquare = Real(std::is_same_v<Real, double> ? 0x1p-360L : 0x1p-7000L);

template <class E>
E conjugate(const E& x) {
  if constexpr (std::floating_point<E>) return x;
  if constexpr (!std::floating_point<E>) return std::conj(x);
}

// x^H y
template <class E>
E dot(const E* x, const E* y, int length) {
  E sum(0);
  for (int i = 0; i < length; ++i) sum += conjugate(x[i]) * y[i];
  return sum;
}

template <class E>
auto square_norm(const E* x, int length) {
  return std::real(dot(x, x, length));
}

// A, with its rows and columns reordered, is Q R. Only the first `rank` rows of R are not zero.
template <class E>
struct PivotedQr {
  using Real = decltype(std::abs(E()));

  // Overwrites the column-major m x n matrix `a` with R's upper part and the reflectors.
  PivotedQr(E* a, int m, int n) : a(a), m(m), n(n) {
    std::iota(columns.begin(), columns.end(), 0);
    while (rank < n && pivot(rank)) reflect(rank++);
  }

  E r(int i, int j) const { return i < j ? a[j * m + i] : i == j ? diagonal[i] : E(0); }

  // x becomes Q x, in A's own order of rows.
  void multiply(E* x) const {
    for (int k = rank - 1; k >= 0; --k) apply(k, x);
    for (int k = rank - 1; k >= 0; --k) std::swap(x[k], x[swapped_rows[k]]);
  }

  // Brings the longest column's largest entry to (k, k), unless all that is left is negligible.
  bool pivot(int k) {
    Real squares[kMaxOrder];
    for (int j = k; j < n; ++j) squares[j] = square_norm(a + j * m + k, m - k);
    const int longest = int(std::max_element(squares + k, squares + n) - squares);
    if (squares[longest] < kLeastSquare<Real>) return false;
    E* column = a + k * m;
    if (longest != k) std::swap_ranges(column, column + m, a + longest * m);
    std::swap(columns[k], columns[longest]);
    const auto smaller = [](const E& x, const E& y) { return std::norm(x) < std::norm(y); };
    swapped_rows[k] = int(std::max_element(column + k, column + m, smaller) - column);
    for (int j = 0; j < n; ++j) std::swap(a[j * m + k], a[j * m + swapped_rows[k]]);
    return true;
  }

  void reflect(int k) {
    E* y = a + k * m + k;
    const Real norm = std::sqrt(square_norm(y, m - k));
    diagonal[k] = *y / std::abs(*y) * -norm;
    *y -= diagonal[k];
    tau[k] = 1 / (norm * std::abs(*y));
    for (int j = k + 1; j < n; ++j) apply(k, a + j * m);
  }

  void apply(int k, E* x) const {
    const E* y = a + k * m;
    const E along = tau[k] * dot(y + k, x + k, m - k);
    for (int i = k; i < m; ++i) x[i] -= along * y[i];
  }

  E* const a;
  const int m, n;
  int rank = 0;
  std::array<int, kMaxOrder> columns, swapped_rows;
  std::array<E, kMaxOrder> diagonal;
  std::array<Real, kMaxOrder> tau;
};

// Makes the first `length` rows of two columns orthogonal, and turns all `height` rows alike. Says
// whether they needed it.
template <class E>
bool rotate_pair(E* p, E* q, int length, int height) {
  using Real = decltype(std::abs(E()));
  constexpr Real kTolerance = 8 * std::numeric_limits<Real>::epsilon();
  const Real pp = square_norm(p, length), qq = square_norm(q, length);
  const E pq = dot(p, q, length);
  if (std::norm(pq) <= pp * qq * (kTolerance * kTolerance)) return false;
  const Real d = pp - qq;
  const E tan = Real(2) * pq / (d + std::copysign(std::sqrt(d * d + 4 * std::norm(pq)), d));
  const Real cos = 1 / std::sqrt(1 + std::norm(tan));
  for (int i = 0; i < height; ++i) {
    const E turned = cos * (p[i] + conjugate(tan) * q[i]);
    q[i] = cos * (q[i] - tan * p[i]);
    p[i] = turned;
  }
  return true;
}

// With R^H J = W S, the tall matrix is (Q J) S W^H, up to the pivots.
template <class T>
class GradedSolver {
  using E = Wide<T>;
  using Real = decltype(std::abs(E()));

 public:
  explicit GradedSolver(const Problem<T>& problem)
      : problem_(problem),
        m_(problem.a.rows),
        n_(problem.a.columns),
        workspace_((m_ + 3 * n_) * n_ + m_),
        stacked_(workspace_.get() + m_ * n_),
        square_(stacked_ + 2 * n_ * n_),
        line_(square_ + n_ * n_),
        qr_(read(), m_, n_) {}

  void solve() {
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        w(j)[i] = j < qr_.rank ? conjugate(qr_.r(j, i)) : E(0);
        w(j)[n_ + i] = E(i == j);
      }
    }
    orthogonalize();
    for (int j = 0; j < n_; ++j) values_[j] = std::sqrt(square_norm(w(j), n_));
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.begin() + n_, [&](int i, int j) {
      return values_[i] > values_[j] || (values_[i] == values_[j] && i < j);
    });
    for (int j = 0; j < n_; ++j) problem_.s[j] = values_[order_[j]];
    if (!problem_.long_factor.data) return;
    write_long_factor();
    write_short_factor();
  }

 private:
  // Column j of R^H, and below it that of J.
  E* w(int j) const { return stacked_ + 2 * n_ * j; }

  E* read() const {
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < m_; ++i) workspace_[j * m_ + i] = problem_.a(i, j);
    }
    return workspace_.get();
  }

  void orthogonalize() const {
    bool moved = true;
    for (int sweep = 0; sweep < kMaxSweeps && moved; ++sweep) {
      moved = false;
      for (int p = 0; p < qr_.rank; ++p) {
        for (int q = p + 1; q < qr_.rank; ++q) {
          moved |= rotate_pair(w(p), w(q), n_, problem_.long_factor.data ? 2 * n_ : n_);
        }
      }
    }
  }

  void write_long_factor() const {
    for (int j = 0; j < problem_.long_factor.columns; ++j) {
      for (int i = 0; i < m_; ++i) line_[i] = j < n_ && i < n_ ? w(order_[j])[n_ + i] : E(i == j);
      qr_.multiply(line_);
      for (int i = 0; i < m_; ++i) problem_.long_factor(i, j) = T(line_[i]);
    }
  }

  // The vectors of the zero singular values come from a QR of the others.
  void write_short_factor() const {
    const int rank = qr_.rank;
    for (int j = 0; j < rank; ++j) {
      for (int i = 0; i < n_; ++i) square_[j * n_ + i] = w(j)[i] /= values_[j];
    }
    const PivotedQr<E> known(square_, n_, rank < n_ ? rank : 0);
    for (int j = rank; j < n_; ++j) {
      w(j)[j] = E(1);
      known.multiply(w(j));
    }
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) {
        problem_.short_factor(qr_.columns[i], j) = T(conjugate(w(order_[j])[i]));
      }
    }
  }

  const Problem<T>& problem_;
  const int m_, n_;
  const Workspace<E> workspace_;
  E *const stacked_, *const square_, *const line_;
  const PivotedQr<E> qr_;
  std::array<Real, kMaxOrder> values_;
  std::array<int, kMaxOrder> order_;
};

}  // namespace

template <class T>
void solve_graded(const Problem<T>& problem) {
  GradedSolver<T>(problem).solve();
}

template void solve_graded(const Problem<float>&);
template void solve_graded(const Problem<double>&);
template void solve_graded(const Problem<std::complex<double>>&);

}  // namespace omf::op_svd
