// One matrix whose rows or columns may differ in size by the whole range of its type.
//
// Pivoted QR leaves a triangle with scaled rows, which Jacobi makes orthogonal in a few sweeps
// (Drmac and Veselic, 2008). Both run in a type whose range holds the fourth power of any result.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <limits>
#include <numeric>

#include "kernel/cpu_pivoted_qr.h"
#include "kernel/cpu_problem.h"
#include "omf/matrix/cpu_ring.h"

namespace omf::op_svd {
namespace {

static_assert(std::numeric_limits<long double>::max_exponent > 5 * 1024);

// The entries of a float64 matrix are scaled up to about this, so that its values may span 2^420.
constexpr double kTop = 0x1p240;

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

// With R^H J = W S, the tall matrix is (Q J) S W^H, up to the pivots. The work is done in E.
template <class T, class E>
class GradedSolver {
  using Real = decltype(std::abs(E()));
  using Rule = matrix::SkewBeyondRounding<Real, typename Problem<T>::Real>;
  static constexpr int kWidth = Strip<E>::kWidth;

 public:
  // It solves the matrix over `unit`, times `top`. Both are powers of two.
  explicit GradedSolver(const Problem<T>& problem, Real unit = 1, Real top = 1)
      : problem_(problem),
        m_(problem.a.rows),
        n_(problem.a.columns),
        unit_(unit),
        top_(top),
        workspace_(kWidth * m_ + PivotedQr<E>::room_for(m_, n_) + 2 * n_ * n_),
        panel_(workspace_.get()),
        w_(panel_ + kWidth * m_ + PivotedQr<E>::room_for(m_, n_)),
        turns_(problem.long_factor.data ? w_ + n_ * n_ : nullptr),
        qr_(panel_ + kWidth * m_, m_, n_, [a = problem.a, inverse = 1 / unit, top](int i, int j) {
          return E(a(i, j)) * inverse * top;
        }) {}

  int rank() const { return qr_.rank; }

  void solve() {
    std::fill_n(w_, (turns_ ? 2 : 1) * n_ * n_, E(0));
    for (int j = 0; j < qr_.rank; ++j) {
      for (int i = j; i < n_; ++i) w(j)[i] = conjugate(qr_.r(j, i));
    }
    for (int j = 0; turns_ && j < n_; ++j) turns_[j * n_ + j] = E(1);
    orthogonalize();
    for (int j = 0; j < n_; ++j) values_[j] = std::sqrt(square_norm(w(j), n_));
    std::iota(order_.begin(), order_.end(), 0);
    std::sort(order_.begin(), order_.begin() + n_, [&](int i, int j) {
      return values_[i] > values_[j] || (values_[i] == values_[j] && i < j);
    });
    for (int j = 0; j < n_; ++j) problem_.s[j] = values_[order_[j]] / top_ * unit_;
    if (!turns_) return;
    write_long_factor();
    write_short_factor();
  }

 private:
  E* w(int j) const { return w_ + n_ * j; }

  void orthogonalize() const {
    if constexpr (std::is_same_v<E, double>) {
      if (n_ > 4) return matrix::orthogonalize_alone(w_, turns_, n_, Rule());
    }
    bool moved = true;
    for (int sweep = 0; sweep < matrix::kMaxSweeps && moved; ++sweep) {
      moved = false;
      for (int p = 0; p < qr_.rank; ++p) {
        for (int q = p + 1; q < qr_.rank; ++q) moved |= rotate_pair(p, q);
      }
    }
  }

  // Makes two columns orthogonal, and says whether they needed it.
  bool rotate_pair(int p, int q) const {
    const Real pp = square_norm(w(p), n_), qq = square_norm(w(q), n_);
    const E pq = dot(w(p), w(q), n_);
    if (std::norm(pq) <= pp * qq * (Rule::kCosine * Rule::kCosine)) return false;
    const Real d = pp - qq;
    const E tan = Real(2) * pq / (d + std::copysign(std::sqrt(d * d + 4 * std::norm(pq)), d));
    const Real cos = 1 / std::sqrt(1 + std::norm(tan));
    for (E* const square : {w_, turns_}) {
      for (int i = 0; square && i < n_; ++i) {
        E &x = square[p * n_ + i], &y = square[q * n_ + i];
        const E turned = cos * (x + conjugate(tan) * y);
        y = cos * (y - tan * x);
        x = turned;
      }
    }
    return true;
  }

  // Calls take(j, column) for columns [begin, end) of Q X, where set(j, column) fills in X's.
  template <class Set, class Take>
  void multiply(const PivotedQr<E>& q, int begin, int end, const Set& set, const Take& take) const {
    for (int first = begin; first < end; first += kWidth) {
      const int count = std::min(kWidth, end - first);
      std::fill_n(panel_, kWidth * m_, E(0));
      for (int j = 0; j < count; ++j) set(first + j, panel_ + j);
      q.multiply(panel_);
      for (int j = 0; j < count; ++j) take(first + j, panel_ + j);
    }
  }

  void write_long_factor() const {
    const Strided<T> to = problem_.long_factor;
    const auto set = [&](int j, E* column) {
      if (j >= n_) column[j * kWidth] = E(1);
      for (int i = 0; j < n_ && i < n_; ++i) column[i * kWidth] = turns_[order_[j] * n_ + i];
    };
    multiply(qr_, 0, to.columns, set, [&](int j, const E* column) {
      for (int i = 0; i < m_; ++i) to(i, j) = T(column[i * kWidth]);
    });
  }

  // The vectors of the zero singular values come from a QR of the others, in the room of the first.
  void write_short_factor() const {
    const int rank = qr_.rank;
    for (int j = 0; j < rank; ++j) {
      for (int i = 0; i < n_; ++i) w(j)[i] /= values_[j];
    }
    if (rank < n_) {
      const PivotedQr<E> known(panel_ + kWidth * m_, n_, rank,
                               [&](int i, int j) { return w(j)[i]; });
      const auto set = [](int j, E* column) { column[j * kWidth] = E(1); };
      multiply(known, rank, n_, set, [&](int j, const E* column) {
        for (int i = 0; i < n_; ++i) w(j)[i] = column[i * kWidth];
      });
    }
    const Strided<T> to = problem_.short_factor;
    for (int j = 0; j < n_; ++j) {
      for (int i = 0; i < n_; ++i) to(qr_.columns[i], j) = T(conjugate(w(order_[j])[i]));
    }
  }

  const Problem<T>& problem_;
  const int m_, n_;
  const Real unit_, top_;
  const Workspace<E> workspace_;
  E *const panel_, *const w_, *const turns_;  // the last two are W S and J, by columns
  const PivotedQr<E> qr_;
  std::array<Real, kMaxOrder> values_;
  std::array<int, kMaxOrder> order_;
};

// Solves it if float64's own range is enough: if no value is lost but for lines of zeros.
bool solve_scaled(const Problem<double>& problem) {
  double largest = std::numeric_limits<double>::min();
  int most_rank = problem.a.columns;
  for (const Strided<const double>& a : {problem.a, problem.a.transposed()}) {
    int lines = 0;
    for (int i = 0; i < a.rows; ++i) {
      double of_line = 0;
      for (int j = 0; j < a.columns; ++j) of_line = std::max(of_line, std::abs(a(i, j)));
      largest = std::max(largest, of_line);
      lines += of_line > 0;
    }
    most_rank = std::min(most_rank, lines);
  }
  GradedSolver<double, double> solver(problem, std::ldexp(1.0, std::ilogb(largest)), kTop);
  if (solver.rank() < most_rank) return false;
  solver.solve();
  return true;
}

}  // namespace

void solve_graded(const Problem<float>& problem) { GradedSolver<float, double>(problem).solve(); }

void solve_graded(const Problem<double>& problem) {
  if (!solve_scaled(problem)) GradedSolver<double, long double>(problem).solve();
}

void solve_graded(const Problem<std::complex<double>>& problem) {
  GradedSolver<std::complex<double>, std::complex<long double>>(problem).solve();
}

}  // namespace omf::op_svd
