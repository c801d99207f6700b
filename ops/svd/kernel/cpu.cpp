// Moves groups of matrices into lanes, decomposes them, and writes the factors out.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "kernel/cpu_batch.h"
#include "kernel/cpu_graded.h"
#include "kernel/cpu_householder.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_nearest_rotation.h"
#include "kernel/cpu_workspace.h"

namespace omf::svd {
namespace {

// The largest power of two not above x, kept where it and its reciprocal are both normal.
template <class V>
OMF_INLINE V binade(const V& x) {
  using T = typename V::Scalar;
  constexpr int kFraction = Limits<T>::kMantissaBits;
  const V clamped = min(max(x, Limits<T>::kMinNormal), 1 / Limits<T>::kMinNormal);
  return clamped.map_bits([](typename V::Bits bits) { return bits >> kFraction << kFraction; });
}

// `Size` is int, or an integral_constant for square matrices of a fixed size.
template <class V, class Size>
class Solver {
  using T = typename V::Scalar;
  static constexpr int kLanes = V::kSize;

 public:
  Solver(const Batch& batch, Size m, Size n) : batch_(batch), tall_(batch), m_(m), n_(n) {
    const int reduces = m > n, expands = reduces && batch.u, projects = bool(batch.rotation);
    const std::pair<V**, int> parts[] = {
        {&w_, n * n},
        {&v_, n * n},
        {&s_, n},
        {&y_, reduces * n * (m | 1)},
        {&tau_, reduces * n},
        {&scratch_, expands * LongFactor<T, V>::scratch_size(n, int(tall_.columns))},
        {&line_, expands * m},
        {&result_, projects * 2 * n * n}};
    size_t total = 0;
    for (const auto& part : parts) total += part.second;
    workspace_ = Workspace<V>(total);
    V* next = workspace_.get();
    std::fill_n(next, total, V(T(0)));
    for (const auto& [start, size] : parts) *start = std::exchange(next, next + size);
  }

  // Matrices [first, first + count), at most one for each lane.
  void solve(int64_t first, int count) {
    first_ = first;
    count_ = count;
    const Reflectors<T, V> q{y_, tau_, m_, m_ | 1, n_};
    const V unit = read(m_ > n_ ? y_ : w_, m_ > n_ ? q.stride : int(n_));
    if (m_ > n_) q.factor(w_);
    decompose_square(w_, s_, batch_.u || batch_.rotation ? v_ : nullptr, n_);
    if (batch_.rotation) return write_rotation(unit);

    // Without a small entry no line is small, which spares most singular matrices a second look.
    const V largest = select(least_entry_ > unit * T(kSmallShare), T(0), s_[0]), least = s_[n_ - 1];
    for (int j = 0; j < n_; ++j) s_[j] = s_[j] * T(1 / kScale) * unit;
    write(s_, n_, batch_.s, n_, 0);
    if (batch_.u) write_factors(q);
    redo_graded_lanes<T>(batch_, tall_, first, count, largest, least, unit, m_ > n_);
  }

 private:
  // Loads and scales the matrices, and returns what kScale stands for in each. One that holds NaN
  // or inf is solved as a zero matrix and marked in poison_. Spare lanes repeat the last matrix.
  OMF_INLINE V read(V* out, int stride) {
    const T* matrices[kLanes];
    for (int lane = 0; lane < kLanes; ++lane) {
      const int64_t index = first_ + std::min(lane, count_ - 1);
      matrices[lane] = static_cast<const T*>(batch_.a) + batch_.offset(index);
    }
    V largest(T(0)), least(Limits<T>::kMax), poison(T(0));
    for (int top = 0; top < m_; top += kBlock) {
      for (int j = 0; j < n_; ++j) {
        for (int i = top; i < std::min<int>(m_, top + kBlock); ++i) {
          T entries[kLanes];
          for (int lane = 0; lane < kLanes; ++lane) {
            entries[lane] = matrices[lane][i * tall_.down + j * tall_.across];
          }
          const V x = out[j * stride + i] = V::load(entries);
          largest = max(largest, abs(x));
          least = min(least, select(x == T(0), Limits<T>::kMax, abs(x)));
          poison = poison + x * T(0);
        }
      }
    }
    least_entry_ = least;
    const auto finite = poison == T(0);
    poison_ = select(finite, T(0), V(Limits<T>::kNan));
    const V unit = binade(select(finite, largest, T(1)));
    const V inverse = T(1) / unit;
    for (int j = 0; j < n_; ++j) {
      V* column = out + j * stride;
      for (int i = 0; i < m_; ++i)
        column[i] = select(finite, column[i] * inverse * T(kScale), T(0));
    }
    return unit;
  }

  // Stores `length` values from position `start` of each matrix's output, which holds `size`.
  void write(const V* values, int length, void* output, int64_t size, int64_t start) {
    T* out = static_cast<T*>(output) + first_ * size + start;
    for (int done = 0; done < length; done += kBlock) {
      const int block = std::min(kBlock, length - done);
      T entries[kBlock][kLanes];
      for (int i = 0; i < block; ++i) (values[done + i] + poison_).store(entries[i]);
      for (int lane = 0; lane < count_; ++lane) {
#pragma GCC unroll 4
        for (int i = 0; i < block; ++i) out[lane * size + done + i] = entries[i][lane];
      }
    }
  }

  // Column-major Vh is row-major V, so whichever factor becomes Vh is transposed.
  OMF_INLINE void write_factors(const Reflectors<T, V>& q) {
    if (m_ == n_ || !tall_.wide) {
      V* const factor = tall_.wide ? w_ : v_;
      for (int j = 0; j < n_; ++j) {
        for (int i = 0; i < j; ++i) std::swap(factor[j * n_ + i], factor[i * n_ + j]);
      }
    }
    write(v_, n_ * n_, tall_.short_factor, n_ * n_, 0);
    if (m_ > n_) return write_long_factor(q);
    write(w_, n_ * n_, tall_.long_factor, n_ * n_, 0);
  }

  void write_rotation(const V& unit) {
    const int size = n_ * n_;
    V* const spare = result_ + size;
    orient(w_, s_, v_, spare, n_);
    if (batch_.direction) {
      const T* directions = static_cast<const T*>(batch_.direction) + first_ * size;
      for (int i = 0; i < size; ++i) {
        T entries[kLanes];
        for (int lane = 0; lane < kLanes; ++lane) {
          entries[lane] = directions[std::min(lane, count_ - 1) * size + i];
        }
        result_[i] = V::load(entries);
      }
      for (int j = 0; j < n_; ++j) s_[j] = s_[j] * T(1 / kScale);
      differentiate_rotation(w_, s_, v_, result_, spare, n_);
      const V inverse = T(1) / unit;
      for (int i = 0; i < size; ++i) result_[i] = result_[i] * inverse;
    } else {
      sum_outer_products(w_, v_, result_, n_);
    }
    write(result_, size, batch_.rotation, size, 0);
  }

  // Q [w 0; 0 I]: by columns into U, or for a wide matrix by rows into Vh.
  void write_long_factor(const Reflectors<T, V>& q) {
    const int columns = int(tall_.columns);
    const LongFactor<T, V> factor(q, w_, columns, scratch_);
    const int lines = tall_.wide ? m_ : columns, length = tall_.wide ? columns : m_;
    for (int l = 0; l < lines; ++l) {
      tall_.wide ? factor.row(l, line_) : factor.column(l, line_);
      write(line_, length, tall_.long_factor, lines * length, l * length);
    }
  }

  static constexpr int kBlock = 32;  // values moved at a time, so that transposing stays in cache

  V least_entry_;  // of those that are not zero
  V poison_;       // NaN or +0, added to every output
  const Batch& batch_;
  const TallForm tall_;
  const Size m_, n_;
  Workspace<V> workspace_;
  V *w_, *v_, *s_, *y_, *tau_, *scratch_, *line_, *result_;
  int64_t first_ = 0;
  int count_ = 0;
};

// The smallest kernels wait on square roots and divisions, so they interleave several registers.
template <class T>
using Narrow = SolverLanes<T>;
template <class T>
using Interleaved = SolverLanes<T, 2>;

template <int N>
using Fixed = std::integral_constant<int, N>;

// From here on a column fills enough registers to be reduced on its own.
constexpr int kLongSide = 96;

bool is_small_square(const Batch& batch) {
  return batch.m == batch.n && batch.n >= 2 && batch.n <= 4;
}

template <class V, class Size>
void solve_range(const Batch& batch, Size m, Size n, int64_t begin, int64_t end) {
  Solver<V, Size> solver(batch, m, n);
  for (int64_t first = begin; first < end; first += V::kSize) {
    solver.solve(first, int(std::min<int64_t>(V::kSize, end - first)));
  }
}

}  // namespace

template <class T>
int64_t jacobi_group_size(const Batch& batch) {
  return is_small_square(batch) ? Interleaved<T>::kSize : Narrow<T>::kSize;
}

template <class T>
void jacobi(const Batch& batch, int64_t begin, int64_t end) {
  const int m = int(std::max(batch.m, batch.n)), n = int(batch.rank());
  using V = Interleaved<T>;
  if (m >= kLongSide) return jacobi_long<T>(batch, begin, end);
  if (!is_small_square(batch)) return solve_range<Narrow<T>>(batch, m, n, begin, end);
  if (n == 2) return solve_range<V>(batch, Fixed<2>{}, Fixed<2>{}, begin, end);
  if (n == 3) return solve_range<V>(batch, Fixed<3>{}, Fixed<3>{}, begin, end);
  return solve_range<V>(batch, Fixed<4>{}, Fixed<4>{}, begin, end);
}

template int64_t jacobi_group_size<float>(const Batch&);
template int64_t jacobi_group_size<double>(const Batch&);
template void jacobi<float>(const Batch&, int64_t, int64_t);
template void jacobi<double>(const Batch&, int64_t, int64_t);

}  // namespace omf::svd
