// Graded matrices that are definite. With the pivoted Cholesky factor L, the columns of L made
// orthogonal are the eigenvectors, each as long as the root of its value (Veselic and Hari, 1989).
// That keeps the same digits as Jacobi on the matrix itself, in less work and with no vectors to
// turn along. It runs in float64.
#include "kernel/cpu_definite.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "declared/names.h"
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

// One lane's matrix, and its factor by columns. The factor's rows keep the matrix's order.
template <class T>
class Factor {
 public:
  Factor(const InLanes<T>& a, int lane) : a_(a), lane_(lane), n_(a.order) {}

  // False unless the matrix is safely definite, but for lines of zeros.
  bool find(double* l) {
    double left[kMaxOrder], sum = 0;  // of the diagonal
    for (int i = 0; i < n_; ++i) sum += a_(lane_, i, i) * kScale<T>;
    scale_ = std::copysign(kScale<T>, sum);
    for (int i = 0; i < n_; ++i) left[i] = a_(lane_, i, i) * scale_;
    double is_left[kMaxOrder];
    std::fill_n(is_left, n_, 1.0);
    std::iota(pivots_, pivots_ + n_, 0);
    for (int k = 0; k < n_; ++k) {
      std::iter_swap(pivots_ + k, std::max_element(pivots_ + k, pivots_ + n_, [&](int i, int j) {
                       return left[i] < left[j];
                     }));
      const int p = pivots_[k];
      double* const column = l + k * n_;
      if (!(left[p] > std::max(kLeastPivot, a_(lane_, p, p) * scale_ * kLeastShare))) {
        for (int i = 0; i < n_; ++i) {
          if (a_(lane_, p, i) != 0) return false;
        }
        std::fill_n(column, n_, 0.0);
        continue;
      }
      for (int i = 0; i < n_; ++i) column[i] = a_(lane_, p, i) * scale_;
      subtract_earlier(l, k, p);
      const double root = std::sqrt(left[p]), inverse = 1 / root;
      is_left[p] = 0;
      for (int i = 0; i < n_; ++i) {
        column[i] = column[i] * is_left[i] * inverse;
        left[i] -= column[i] * column[i];
      }
      column[p] = root;
    }
    return true;
  }

  // From the orthogonal columns.
  void write(const double* l, const double* squares, const InLanes<T>& vectors) const {
    for (int k = 0; k < n_; ++k) a_(lane_, k, k) = T(squares[k] / scale_);
    for (int k = 0; vectors.entries && k < n_; ++k) {
      const double inverse = squares[k] > 0 ? 1 / std::sqrt(squares[k]) : 0;
      for (int i = 0; i < n_; ++i) vectors(lane_, k, i) = T(l[k * n_ + i] * inverse);
      if (squares[k] == 0) vectors(lane_, k, pivots_[k]) = 1;
    }
  }

 private:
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
  double scale_ = 0;
  int pivots_[kMaxOrder];
};

template <class T>
void finish(const std::vector<Factor<T>>& factors, V* w, double* l, const InLanes<T>& vectors) {
  const int n = vectors.order, count = int(factors.size());
  matrix::orthogonalize_group<V>(w, nullptr, n, count, matrix::SkewBeyondRounding<double, T>());
  V squares[kMaxOrder];
  for (int k = 0; k < n; ++k) squares[k] = matrix::short_dot(w + k * n, w + k * n, n);
  for (int lane = 0; lane < count; ++lane) {
    double own[kMaxOrder];
    for (int k = 0; k < n; ++k) own[k] = matrix::lane_of(squares[k], lane);
    for (int i = 0; vectors.entries && i < n * n; ++i) l[i] = matrix::lane_of(w[i], lane);
    factors[lane].write(l, own, vectors);
  }
}

}  // namespace

template <class T>
void diagonalize_definite(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use) {
  const int n = a.order;
  const matrix::Workspace<V> w(n * n);
  double l[kMaxOrder * kMaxOrder + V::kSize];
  std::fill_n(l, n * n + V::kSize, 0.0);
  std::vector<Factor<T>> factors;
  factors.reserve(V::kSize);
  for (int lane = 0; lane < in_use; ++lane) {
    Factor<T> factor(a, lane);
    if (marks[lane] > 0 && factor.find(l)) {
      const int place = int(factors.size());
      if (place == 0) std::copy_n(l, n * n, w.get());  // so that spare lanes need no more sweeps
      for (int i = 0; place > 0 && i < n * n; ++i) w[i].registers[0][place] = l[i];
      factors.push_back(factor);
      marks[lane] = 0;
    }
    if (factors.size() == V::kSize || (lane + 1 == in_use && !factors.empty())) {
      finish(factors, w.get(), l, vectors);
      factors.clear();
    }
  }
}

template void diagonalize_definite(const InLanes<float>&, const InLanes<float>&, float*, int);
template void diagonalize_definite(const InLanes<double>&, const InLanes<double>&, double*, int);

}  // namespace omf::op_eigh
