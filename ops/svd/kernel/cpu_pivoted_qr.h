// Householder QR of one matrix, which pivots both ways. It errs by little in each row and in each
// column, relative to its own size (Cox and Higham, 1998). Nothing is scaled.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <numeric>

#include "kernel/cpu_columns.h"
#include "kernel/cpu_problem.h"
#include "omf/matrix/cpu_one_sided.h"

namespace omf::op_svd {

// What is left of a matrix can be a product of many small entries. A column with a squared norm
// below this counts as zero: it is 2^-30 of the next narrower type's least number, or less. Jacobi
// shrinks the others by at most 2^-32, so their fourth powers stay normal.
template <class Real>
constexpr Real kLeastSquare = Real(std::is_same_v<Real, double> ? 0x1p-360L : 0x1p-7000L);

template <class E>
OMF_INLINE E conjugate(const E& x) {
  return x;
}
template <class Real>
OMF_INLINE std::complex<Real> conjugate(const std::complex<Real>& x) {
  return std::conj(x);
}

// Neighbours in a row, which take each step together.
template <class E>
struct Strip {
  using Value = E;
  static constexpr int kWidth = 1;
  OMF_INLINE static E load(const E* from) { return *from; }
  OMF_INLINE static void store(const E& x, E* to) { *to = x; }
};
template <>
struct Strip<double> {
  using Value = Lanes<double, 64 / simd::kBytes>;
  static constexpr int kWidth = Value::kSize;
  OMF_INLINE static Value load(const double* from) { return Value::load(from); }
  OMF_INLINE static void store(const Value& x, double* to) { x.store(to); }
};

// A matrix stored as row-major panels, each one strip wide.
template <class E>
struct Panels {
  static constexpr int kWidth = Strip<E>::kWidth;
  static int size(int rows, int columns) { return (columns + kWidth - 1) / kWidth * kWidth * rows; }

  E* entries;
  int rows;

  OMF_INLINE E* column(unsigned j) const {
    return entries + j / kWidth * kWidth * rows + j % kWidth;
  }
  OMF_INLINE E& operator()(int i, int j) const { return column(j)[i * kWidth]; }
};

// A, with its columns reordered, is Q R. Only the first `rank` rows of R are not zero.
template <class E>
class PivotedQr {
  using Real = decltype(std::abs(E()));
  using S = Strip<E>;
  using Value = typename S::Value;
  static constexpr int kWidth = S::kWidth;

 public:
  static int room_for(int m, int n) { return Panels<E>::size(m, n) + m * n; }

  // Of the m x n matrix whose entries are entry(i, j).
  template <class F>
  PivotedQr(E* room, int m, int n, const F& entry)
      : a_{room, m}, reflectors_(room + Panels<E>::size(m, n)), m_(m), n_(n) {
    std::fill(room, reflectors_, E(0));
    for (int j = 0; j < n; ++j) {
      E* const column = a_.column(j);
      for (int i = 0; i < m; ++i) column[i * kWidth] = entry(i, j);
    }
    std::iota(columns.begin(), columns.end(), 0);
    while (rank < n && pivot(rank)) reflect(rank++);
  }

  E r(int i, int j) const { return a_(i, j); }

  // Multiplies a panel of m rows by Q.
  void multiply(E* panel) const {
    for (int k = rank - 1; k >= 0; --k) {
      apply(k, panel);
      swap_rows(k, panel);
    }
  }

  int rank = 0;
  std::array<int, kMaxOrder> columns;

 private:
  // Brings the longest column's largest entry to (k, k), unless all that is left is negligible.
  bool pivot(int k) {
    E squares[kMaxOrder];
    for (int j = k - k % kWidth; j < n_; j += kWidth) {
      const E* const panel = &a_(k, j);
      const auto add_square = [panel](int i, const Value& sum) {
        const Value x = S::load(panel + i * kWidth);
        return conjugate(x) * x + sum;
      };
      S::store(long_sum<Value>(m_ - k, add_square), squares + j);
    }
    const int longest =
        matrix::index_of_largest(k, n_, [&](int j) { return std::real(squares[j]); });
    square_ = std::real(squares[longest]);
    if (square_ < kLeastSquare<Real>) return false;
    std::swap(columns[k], columns[longest]);
    E *const own = a_.column(k), *const other = a_.column(longest), *const y = reflectors_ + k * m_;
    for (int i = 0; i < m_; ++i) {
      y[i] = other[i * kWidth];
      other[i * kWidth] = own[i * kWidth];
      own[i * kWidth] = i < k ? y[i] : E(0);
    }
    swapped_rows_[k] = matrix::index_of_largest(k, m_, [y](int i) { return std::norm(y[i]); });
    std::swap(y[k], y[swapped_rows_[k]]);
    return true;
  }

  void reflect(int k) {
    E& head = reflectors_[k * m_ + k];
    const Real norm = std::sqrt(square_);
    const E diagonal = head / std::abs(head) * -norm;
    head -= diagonal;
    tau_[k] = 1 / (norm * std::abs(head));
    for (int j = (k + 1) - (k + 1) % kWidth; j < n_; j += kWidth) {
      swap_rows(k, a_.column(j));
      apply(k, a_.column(j));
    }
    a_(k, k) = diagonal;
  }

  OMF_INLINE void swap_rows(int k, E* panel) const {
    E *const own = panel + k * kWidth, *const other = panel + swapped_rows_[k] * kWidth;
    const Value of_own = S::load(own);
    S::store(S::load(other), own);
    S::store(of_own, other);
  }

  void apply(int k, E* panel) const {
    const E* const y = reflectors_ + k * m_ + k;
    E* const x = panel + k * kWidth;
    const int length = m_ - k;
    const Value along = long_sum<Value>(length,
                                        [&](int i, const Value& sum) {
                                          return S::load(x + i * kWidth) * conjugate(y[i]) + sum;
                                        }) *
                        tau_[k];
    for (int i = 0; i < length; ++i)
      S::store(S::load(x + i * kWidth) - along * y[i], x + i * kWidth);
  }

  const Panels<E> a_;
  E* const reflectors_;
  const int m_, n_;
  Real square_;  // of the pivot's column
  std::array<int, kMaxOrder> swapped_rows_;
  std::array<Real, kMaxOrder> tau_;
};

}  // namespace omf::op_svd
