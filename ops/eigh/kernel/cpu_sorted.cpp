// Graded matrices by QR in float64, with their lines in falling order, which suits it best. Only an
// error of a few eps of the largest entry is certain, so a result is kept where that is harmless,
// where a determinant bears its small values out, or where they are the zeros of a singular matrix.
#include <algorithm>
#include <cmath>

#include "kernel/cpu_checks.h"
#include "kernel/cpu_in_lanes.h"
#include "kernel/cpu_rows.h"
#include "kernel/cpu_wide_group.h"
#include "kernel/tridiagonal.h"

namespace omf::op_eigh {
namespace {

using Widest = matrix::BatchLanes<double>;
using Narrow = matrix::SolverLanes<double>;

// Shares of the largest entry. In a line with the least unit, QR errs by about as much as a sum in
// float32 would. The least value keeps four digits, even if sorting gains nothing.
constexpr double kLeastUnit = 0x1p-34, kLeastValue = 0x1p-38;
constexpr double kLeastChecked = 0x1p-200;  // keeps the checks far from underflow

// One lane's matrix.
template <class T>
class Sorted {
 public:
  Sorted() = default;

  // A line's unit is the least that its diagonal entry could be, were the matrix definite.
  Sorted(const InLanes<T>& a, int lane) : a_(a), lane_(lane), n_(a.order) {
    T lines[kMaxOrder], top = 0;
    for (int i = 0; i < n_; ++i) {
      T line = std::abs(a(lane, i, i));
      for (int j = 0; j < i; ++j) {
        const T entry = std::abs(a(lane, i, j));
        line = std::max(line, entry);
        lines[j] = std::max(lines[j], entry);
      }
      lines[i] = line;
      top = std::max(top, line);
    }
    double least_unit = top;
    for (int i = 0; i < n_; ++i) {
      units_[i] = std::max<double>(std::abs(a(lane, i, i)), lines[i] / double(top) * lines[i]);
      if (lines[i] > 0) least_unit = std::min(least_unit, units_[i]);
      if (!(units_[i] >= 0)) units_[i] = 0;  // NaN would leave no order
      zero_lines_ += lines[i] == 0;
    }
    for (int i = 0; i < n_; ++i) {
      int place = 0;
      for (int j = 0; j < i; ++j) place += units_[j] >= units_[i];
      for (int j = i + 1; j < n_; ++j) place += units_[j] > units_[i];
      order_[place] = i;
    }
    scale_ = double(int64_t{1} << kTopExponent) * std::ldexp(1.0, -std::max(std::ilogb(top), 0));
    least_value_ = top * scale_ * kLeastValue;
    is_sure_ = sizeof(T) == 4 && least_unit >= top * kLeastUnit;
  }

  bool is_sure() const { return is_sure_; }
  int lane() const { return lane_; }
  double operator()(int i, int j) const { return a_(lane_, order_[i], order_[j]) * scale_; }

  bool accepts(const InLanes<double>& found, int from) const {
    if (is_sure_) return true;
    double values[kMaxOrder], units[kMaxOrder];
    int large = 0, vanishing = 0;
    for (int k = 0; k < n_; ++k) {
      values[k] = found(from, 0, k);
      units[k] = units_[order_[k]] * scale_;
      vanishing += units[k] < kLeastChecked;
      large += std::abs(values[k]) > least_value_;
    }
    if (are_borne_out(values, units)) return true;
    return large < n_ && vanishing == zero_lines_ && has_rank(*this, n_, units, large);
  }

  void write_values(const InLanes<double>& values, int from) const {
    for (int k = 0; k < n_; ++k) a_(lane_, k, k) = T(values(from, 0, k) / scale_);
  }

  void write_vectors(const InLanes<T>& to, const InLanes<double>& rows, int from) const {
    for (int k = 0; k < n_; ++k) {
      for (int i = 0; i < n_; ++i) to(lane_, k, order_[i]) = T(rows(from, k, i));
    }
  }

 private:
  bool are_borne_out(const double* values, const double* units) const {
    int positive = 0, negative = 0;
    for (int k = 0; k < n_; ++k) positive += values[k] > 0, negative += values[k] < 0;
    if (positive + negative + zero_lines_ < n_) return false;
    // A definite matrix in float64 is promised more digits than are checked here.
    if (sizeof(T) == 8 && positive * negative == 0) return false;
    for (double checked = 0;;) {
      double next = INFINITY;
      for (int k = 0; k < n_; ++k) {
        if (std::abs(values[k]) > checked) next = std::min(next, std::abs(values[k]));
      }
      if (next > least_value_) return true;
      const double x = next * 0.618;  // no likely ratio of two values
      if (!(x > kLeastChecked && matches_determinant(*this, n_, units, values, x))) return false;
      checked = x * kReach;
    }
  }

  InLanes<T> a_;
  int lane_, n_, zero_lines_ = 0;
  int order_[kMaxOrder];
  double units_[kMaxOrder], scale_, least_value_;
  bool is_sure_;
};

template <class V, class T>
void solve(const Sorted<T>* matrices, int count, const InLanes<T>& vectors, T* marks) {
  const int32_t n = vectors.order;
  const matrix::Workspace<V> room((n + 3) * n);
  const CpuBlock<V> all{{room.get()}, n + 3, n, n, 1}, a = all.above(n);
  for (int32_t i = 0; i < n; ++i) {
    for (int32_t j = 0; j <= i; ++j) a.set(i, j, V(matrices[0](i, j)));
  }
  const InLanes<double> rows{reinterpret_cast<double*>(room.get()), n, V::kSize};
  for (int k = 1; k < count; ++k) {
    for (int32_t i = 0; i < n; ++i) {
      for (int32_t j = 0; j <= i; ++j) rows(k, i, j) = matrices[k](i, j);
    }
  }
  mirror_lower_triangle(a);
  WideGroup group{vectors.entries != nullptr, count == 1};
  solve_by_qr(group, a, {all.row(n), all.row(n + 1)}, all.row(n + 2));

  const InLanes<double> values{&rows(0, n, 0), n, V::kSize};
  for (int k = 0; k < count; ++k) {
    if (!matrices[k].accepts(values, k)) continue;
    matrices[k].write_values(values, k);
    if (vectors.entries) matrices[k].write_vectors(vectors, rows, k);
    marks[matrices[k].lane()] = 0;
  }
}

}  // namespace

template <class T>
void diagonalize_sorted(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use,
                        bool only_if_sure) {
  Sorted<T> matrices[Widest::kSize];
  int count = 0;
  for (int lane = 0; lane < in_use; ++lane) {
    if (marks[lane] > 0) {
      matrices[count] = Sorted<T>(a, lane);
      count += !only_if_sure || matrices[count].is_sure();
    }
    if (count == Widest::kSize || (lane + 1 == in_use && count > 0)) {
      (count > Narrow::kSize ? solve<Widest, T> : solve<Narrow, T>)(matrices, count, vectors,
                                                                    marks);
      count = 0;
    }
  }
}

template void diagonalize_sorted(const InLanes<float>&, const InLanes<float>&, float*, int, bool);
template void diagonalize_sorted(const InLanes<double>&, const InLanes<double>&, double*, int,
                                 bool);

}  // namespace omf::op_eigh
