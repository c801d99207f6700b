// The decomposition and the nearest rotation of real matrices, one in each lane.
#include <algorithm>
#include <type_traits>

#include "kernel/cpu_graded.h"
#include "kernel/cpu_householder.h"
#include "kernel/cpu_jacobi.h"
#include "kernel/cpu_nearest_rotation.h"
#include "kernel/cpu_scaling.h"

namespace omf::op_svd {
namespace {

using matrix::CpuGroup;

template <class V, int kOrder>
OMF_INLINE V* room_for(CpuGroup<V, kOrder>& group, int entries) {
  return group.block(1, entries).first.entry;
}

// The engine moves a square of a fixed order quickest by rows, so it passes through a spare block,
// which this returns.
template <class V, int kOrder>
OMF_INLINE CpuBlock<V> read_columns(CpuGroup<V, kOrder>& group, const CpuBlock<V> a) {
  if constexpr (kOrder == 0) return group.read_into(in::kA, a), a;
  const CpuBlock<V> spare = group.read(in::kA);
  copy(a, spare);
  return spare;
}

template <class V, int kOrder>
OMF_INLINE void write_columns(CpuGroup<V, kOrder>& group, int output, const CpuBlock<V> a,
                              const CpuBlock<V> spare) {
  if constexpr (kOrder > 0) copy(spare, a);
  group.write(output, kOrder > 0 ? spare : a);
}

// A constant for kOrder above 0, so that loops over it unroll.
template <int kOrder>
OMF_INLINE auto size_or_order(int size) {
  if constexpr (kOrder > 0) return std::integral_constant<int, kOrder>();
  if constexpr (kOrder == 0) return size;
}

// Without a small entry no line is small, which spares most singular matrices a second look.
template <class V>
OMF_INLINE V zero_unless_uneven(const V& largest, const Scaling<V>& scaling) {
  using T = typename V::Scalar;
  return select(scaling.least_entry > scaling.unit * T(kSmallShare), T(0), largest);
}

// Q [w 0; 0 I], a line at a time in the order of the output's memory.
template <class V, class T>
void write_long_factor(CpuGroup<V>& group, const Reflectors<T, V>& q, const V* w,
                       const Scaling<V>& scaling) {
  const int output = long_factor_of(group.task()), columns = group.task().outputs[output].columns;
  V* const scratch = room_for(group, LongFactor<T, V>::scratch_size(q.n, columns));
  V* const line = room_for(group, std::max(q.m, columns));
  const LongFactor<T, V> factor(q, w, columns, scratch);
  if (group.setting(setting::kIsWide)) {
    for (int i = 0; i < q.m; ++i) {
      factor.row(i, line);
      group.write_at(output, scaling.poisoned(by_columns(line, 1, columns, 1)), i, 0);
    }
  } else {
    for (int j = 0; j < columns; ++j) {
      factor.column(j, line);
      group.write_at(output, scaling.poisoned(by_columns(line, q.m, 1, 0)), 0, j);
    }
  }
}

struct Decomposition {
  static constexpr bool kWaitsForRoots = true;

  template <class V, int kOrder>
  static void solve(CpuGroup<V, kOrder>& group) {
    using T = typename V::Scalar;
    const matrix::Operand& given = group.task().inputs[in::kA];
    const auto m = size_or_order<kOrder>(given.rows), n = size_or_order<kOrder>(given.columns);
    const bool is_tall = m > n, with_vectors = group.wants(out::kU);
    V *const w = room_for(group, n * n), *const v = room_for(group, n * n);
    V* const s = room_for(group, n);
    const int stride = is_tall ? m | 1 : n;
    V* const a = is_tall ? room_for(group, n * stride) : w;
    const Reflectors<T, V> q{a, room_for(group, n), m, stride, n};

    const CpuBlock<V> spare = read_columns(group, by_columns(a, m, n, stride));
    const Scaling<V> scaling(a, m, n, stride);
    const auto is_plainly_graded =
        find_plainly_graded(group.of_any_order(), scaling.least_entry, scaling.unit);
    if (!any(~is_plainly_graded)) {
      for (int lane = 0; lane < group.count(); ++lane) {
        solve_graded(problem_at<T>(group.batch(), group.first() + lane));
      }
      return;
    }
    if (is_tall) q.factor(w);
    decompose_square(w, s, with_vectors ? v : nullptr, n, group.count());

    const V largest = zero_unless_uneven(s[0], scaling);
    const V least = select(is_plainly_graded, T(0), s[n - 1]);
    for (int j = 0; j < n; ++j) s[j] = s[j] * T(1 / kScale) * scaling.unit;
    group.write(out::kS, scaling.poisoned(by_columns(s, n, 1, 0)));
    if (with_vectors) {
      const auto write = [&](int output, V* square) __attribute__((always_inline)) {
        write_columns(group, output, scaling.poisoned(by_columns(square, n, n, n)), spare);
      };
      write(short_factor_of(group.task()), v);
      if (!is_tall) write(long_factor_of(group.task()), w);
      if constexpr (kOrder == 0) {
        if (is_tall) write_long_factor(group, q, w, scaling);
      }
    }
    redo_graded_lanes<T>(group.batch(), group.first(), group.count(), largest, least, scaling.unit,
                         is_tall);
  }
};

// Replaces one lane of u and v by the graded solver's.
template <class V>
void take_graded_vectors(const CpuGroup<V>& group, int lane, V* u, V* v) {
  using T = typename V::Scalar;
  const Strided<const T> a = group.batch().template input<T>(in::kA, group.first() + lane);
  const int n = a.rows;
  T left[kMaxOrder * kMaxOrder], s[kMaxOrder], right[kMaxOrder * kMaxOrder];
  solve_graded(Problem<T>{a, s, {left, n, n, 1, n}, {right, n, n, 1, n}});
  matrix::set_lane(u, left, n * n, lane, group.count());
  matrix::set_lane(v, right, n * n, lane, group.count());
}

// The rotation or, given a direction, its derivative along that.
struct Projection {
  static constexpr bool kWaitsForRoots = true;

  template <class V, int kOrder>
  static void solve(CpuGroup<V, kOrder>& group) {
    using T = typename V::Scalar;
    const auto n = size_or_order<kOrder>(group.task().inputs[in::kA].rows);
    V *const u = room_for(group, n * n), *const v = room_for(group, n * n);
    V *const spare = room_for(group, n * n), *const s = room_for(group, n);

    const CpuBlock<V> as_read = read_columns(group, by_columns(u, n, n, n));
    const CpuBlock<V> result = kOrder > 0 ? as_read : group.block(n, n);
    const Scaling<V> scaling(u, n, n, n);
    decompose_square(u, s, v, n, group.count());
    // One small value alone does no harm, since its vectors follow from the others.
    const V in_doubt = select(s[std::max(n - 2, 0)] > kSmallShare * kScale, T(0),
                              zero_unless_uneven(s[0], scaling));
    for_graded_lanes<T>(group.batch(), group.first(), group.count(), in_doubt, s[n - 1],
                        scaling.unit, false,
                        [&](int lane) { take_graded_vectors(group.of_any_order(), lane, u, v); });
    orient(u, s, v, spare, n);
    if (group.has(in::kDirection)) {
      group.read_into(in::kDirection, result);
      for (int j = 0; j < n; ++j) s[j] = s[j] * T(1 / kScale);
      differentiate_rotation(u, s, v, result.first.entry, spare, n);
      multiply(result, T(1) / scaling.unit);
    } else {
      sum_outer_products(u, v, result.first.entry, n);
    }
    group.write(out::kRotation, scaling.poisoned(result));
  }
};

using FixedOrders = Orders<2, 3, 4>;

template <class T>
void decompose(const CpuTask& batch, int64_t begin, int64_t end) {
  const CpuMethod method = cpu_method_for(batch.task);
  if (method == CpuMethod::kInLanes) {
    return matrix::solve_batch(Tag<Decomposition>(), FixedOrders(), batch, begin, end);
  }
  if (method == CpuMethod::kLong) return solve_long<T>(batch, begin, end);
  if (method == CpuMethod::kComplex) return solve_complex(batch, begin, end);
  (batch.task.is_complex ? solve_by_lapack<std::complex<T>> : solve_by_lapack<T>)(batch, begin,
                                                                                  end);
}

bool is_single(const CpuTask& batch) { return batch.task.inputs[in::kA].type == Element::kFloat32; }

}  // namespace

void solve_batch(Tag<Solver>, Orders<>, const CpuTask& batch, int64_t begin, int64_t end) {
  (is_single(batch) ? decompose<float> : decompose<double>)(batch, begin, end);
}

void solve_batch(Tag<NearestRotation>, Orders<>, const CpuTask& batch, int64_t begin, int64_t end) {
  matrix::solve_batch(Tag<Projection>(), FixedOrders(), batch, begin, end);
}

}  // namespace omf::op_svd
