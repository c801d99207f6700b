// Graded matrices that are semidefinite. With the pivoted Cholesky factor L, the columns of L made
// orthogonal are the eigenvectors, each as long as the root of its value (Veselic and Hari, 1989).
// That keeps the same digits as Jacobi on the matrix itself, in less work and with no vectors to
// turn along. It runs in float64.
//
// A singular matrix is made definite by raising its diagonal by a few eps of itself. What that
// adds to each value is known from its vector, and is taken off again.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "declared/names.h"
#include "kernel/cpu_in_lanes.h"
#include "kernel/rotation.h"
#include "omf/matrix/cpu_batch.h"
#include "omf/matrix/cpu_ring.h"

namespace omf::op_eigh {
namespace {

using V = matrix::BatchLanes<double>;
static_assert(kMaxOrder <= matrix::kMaxColumns);

// Jacobi multiplies two eigenvalues, so the largest entry is brought to about 2^480, and a pivot
// must be above the least. One that has lost half of its digits may hide a singular matrix.
template <class T>
constexpr double kScale = sizeof(T) == 4 ? 0x1p361 : 0x1p-535;
static_assert(kTopGradedExponent<float> + 361 == 480 && kTopGradedExponent < double > -535 == 480);
constexpr double kLeastPivot = 0x1p-360, kLeastShare = 0x1p-26;

// In float32 this is enough for a matrix that is exactly singular, and far below its rounding.
template <class T>
constexpr double kHarmlessRaise = sizeof(T) == 4 ? 0x1p-44 : 0;

// One lane's matrix, and its factor by columns. The factor's rows keep the matrix's order.
template <class T>
class Factor {
 public:
  Factor(const InLanes<T>& a, int lane) : a_(a), lane_(lane), n_(a.order) {}

  // False unless the matrix is semidefinite, but for rounding.
  bool find(double* l) {
    return find_raised(l, kHarmlessRaise<T>) || find_raised(l, n_ * Limits<T>::kEpsilon);
  }

  // From the orthogonal columns.
  void write(const double* l, const InLanes<T>& vectors) const {
    double squares[kMaxOrder] = {};
    for (int i = 0; i < n_; ++i) {
      for (int k = 0; k < n_; ++k) squares[k] += l[k * n_ + i] * l[k * n_ + i];
    }
    double added[kMaxOrder] = {};  // times the squares
    for (int i = 0; raise_ > 0 && i < n_; ++i) {
      const double raised_by = a_(lane_, i, i) * scale_ * raise_;
      for (int k = 0; k < n_; ++k) added[k] += l[k * n_ + i] * l[k * n_ + i] * raised_by;
    }
    for (int k = 0; k < n_; ++k) {
      a_(lane_, k, k) = T((squares[k] - (added[k] > 0 ? added[k] / squares[k] : 0)) / scale_);
    }
    for (int k = 0; vectors.entries && k < n_; ++k) {
      const double inverse = squares[k] > 0 ? 1 / std::sqrt(squares[k]) : 0;
      for (int i = 0; i < n_; ++i) vectors(lane_, k, i) = T(l[k * n_ + i] * inverse);
      if (squares[k] == 0) vectors(lane_, k, pivots_[k]) = 1;
    }
  }

 private:
  bool is_zero_line(int i) const {
    for (int j = 0; j < n_; ++j) {
      if (a_(lane_, i, j) != 0) return false;
    }
    return true;
  }

  bool find_raised(double* l, double raise) {
    const double least_share = raise > 0 ? raise / 8 : kLeastShare;
    raise_ = raise;
    std::fill_n(l, n_ * n_ + V::kSize, 0.0);
    double left[kMaxOrder], sum = 0;  // of the diagonal
    for (int i = 0; i < n_; ++i) sum += a_(lane_, i, i) * kScale<T>;
    scale_ = std::copysign(kScale<T>, sum);
    for (int i = 0; i < n_; ++i) {
      left[i] = a_(lane_, i, i) * scale_ * (1 + raise);
      if (left[i] < 0 || (left[i] == 0 && !is_zero_line(i))) return false;
    }
    double is_left[kMaxOrder];
    std::fill_n(is_left, n_, 1.0);
    for (int k = 0; k < n_; ++k) {
      const int p = pivots_[k] = matrix::index_of_largest(0, n_, [&](int i) { return left[i]; });
      const double pivot = std::exchange(left[p], -INFINITY);
      is_left[p] = 0;
      double* const column = l + k * n_;
      if (!(pivot > -INFINITY)) return false;
      if (!(pivot > std::max(kLeastPivot, a_(lane_, p, p) * scale_ * least_share))) {
        if (!is_zero_line(p)) return false;
        std::fill_n(column, n_, 0.0);  // the column before may have run over
        continue;
      }
      for (int i = 0; i < n_; ++i) column[i] = a_(lane_, p, i) * scale_;
      subtract_earlier(l, k, p);
      const double root = std::sqrt(pivot), inverse = 1 / root;
      for (int i = 0; i < n_; ++i) {
        column[i] = column[i] * is_left[i] * inverse;
        left[i] -= column[i] * column[i];
      }
      column[p] = root;
    }
    return true;
  }

  // It may write past column k, into the next or into the room after the last.
  void subtract_earlier(double* l, int k, int p) const {
    for (int i = 0; i < n_; i += V::kSize) {
      V sum = V::load(l + k * n_ + i);
      for (int j = 0; j < k; ++j) sum = fma(V::load(l + j * n_ + i), -l[j * n_ + p], sum);
      sum.store(l + k * n_ + i);
    }
  }

  InLanes<T> a_;
  int lane_, n_;
  double scale_ = 0, raise_ = 0;
  int pivots_[kMaxOrder];
};

// The factors lie one after another in `l`.
template <class W, class T>
void finish(const std::vector<Factor<T>>& factors, double* l, const InLanes<T>& vectors) {
  const int n = vectors.order, count = int(factors.size());
  const matrix::SkewBeyondRounding<double, T> rule;
  if (matrix::is_quicker_in_turn(n, count)) {
    for (int k = 0; k < count; ++k)
      matrix::orthogonalize_alone<double>(l + k * n * n, nullptr, n, rule);
  } else {
    const matrix::Workspace<W> room(n * n);
    W* const w = room.get();
    std::copy_n(l, n * n, w);  // so that spare lanes need no more sweeps
    for (int k = 1; k < count; ++k) {
      for (int i = 0; i < n * n; ++i) w[i].registers[0][k] = l[k * n * n + i];
    }
    matrix::orthogonalize<W>(w, nullptr, n, rule);
    for (int k = 0; k < count; ++k) {
      for (int i = 0; i < n * n; ++i) l[k * n * n + i] = w[i].registers[0][k];
    }
  }
  for (int k = 0; k < count; ++k) factors[k].write(l + k * n * n, vectors);
}

}  // namespace

template <class T>
void diagonalize_definite(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use) {
  if (std::none_of(marks, marks + in_use, [](T mark) { return mark > 0; })) return;
  const int n = a.order;
  const matrix::Workspace<double> l(std::min(in_use, V::kSize) * n * n + V::kSize);
  std::vector<Factor<T>> factors;
  factors.reserve(std::min(in_use, V::kSize));
  for (int lane = 0; lane < in_use; ++lane) {
    Factor<T> factor(a, lane);
    if (marks[lane] > 0 && factor.find(l.get() + factors.size() * n * n)) {
      factors.push_back(factor);
      marks[lane] = 0;
    }
    if (factors.size() == V::kSize || (lane + 1 == in_use && !factors.empty())) {
      using Narrow = matrix::SolverLanes<double>;
      (factors.size() > Narrow::kSize ? finish<V, T> : finish<Narrow, T>)(factors, l.get(),
                                                                          vectors);
      factors.clear();
    }
  }
}

template void diagonalize_definite(const InLanes<float>&, const InLanes<float>&, float*, int);
template void diagonalize_definite(const InLanes<double>&, const InLanes<double>&, double*, int);

}  // namespace omf::op_eigh
