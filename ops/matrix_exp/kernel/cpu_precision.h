// On the CPU, the lanes that need a higher precision are packed into a register of float64.
#pragma once

#include <vector>

#include "declared/names.h"
#include "kernel/precision.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_matrix_exp {

using matrix::CpuBlock, matrix::lane_of;
using Doubles = Lanes<double, 1>;

constexpr int kTrustedBitsForFloat = 52 - 23;

// What the solver asks of a group, with room of its own.
class PackedGroup {
 public:
  using Matrix = CpuBlock<Doubles>;

  PackedGroup(int32_t n, int parts) : room_((8 * parts * n + 7) * n), next_(room_.data()) {}
  void start(int count) { next_ = room_.data(), count_ = count; }
  int count() const { return count_; }
  OMF_INLINE Doubles splat(double value) const { return value; }
  OMF_INLINE bool any(const Doubles::Mask& mask) const { return matrix::any_lane(mask); }
  OMF_INLINE Matrix block(int32_t rows, int32_t columns) {
    return {{std::exchange(next_, next_ + rows * columns)}, rows, columns, columns, 1};
  }

 private:
  std::vector<Doubles> room_;
  Doubles* next_;
  int count_ = 0;
};

template <class V>
OMF_INLINE void set_lane(V& x, int lane, typename V::Scalar value) {
  reinterpret_cast<typename V::Scalar*>(x.registers)[lane] = value;
}

using PackedTwofolds = TwofoldBlock<matrix::CpuPlace<Doubles>>;

// A few matrices are multiplied one by one, with lanes along their rows. The bits are the same.
OMF_SELDOM void add_product_in(const PackedGroup& group, const PackedTwofolds& c,
                               const PackedTwofolds& a, const PackedTwofolds& b) {
  constexpr int kSize = Doubles::kSize;
  const int32_t n = c.rows, spans = (n + kSize - 1) / kSize;
  if (group.count() * (spans + 2) >= n) return add_product(c, a, b);
  using Row = Twofold<Doubles>[kMaxCpuOrder / kSize];
  const auto read_row = [&](Row& row, const PackedTwofolds& x, int32_t i, int lane) {
    row[spans - 1] = {0.0, 0.0};
    for (int32_t j = 0; j < n; ++j) {
      set_lane(row[j / kSize].hi, j % kSize, lane_of(*x.place(i, j).hi.entry, lane));
      set_lane(row[j / kSize].lo, j % kSize, lane_of(*x.place(i, j).lo.entry, lane));
    }
  };
  Row of_b[kMaxCpuOrder], sums[kMaxCpuOrder];
  for (int lane = 0; lane < group.count(); ++lane) {
    for (int32_t i = 0; i < n; ++i) read_row(of_b[i], b, i, lane), read_row(sums[i], c, i, lane);
    for (int32_t k = 0; k < n; ++k) {
      for (int32_t i = 0; i < n; ++i) {
        const auto at = a.place(i, k);
        const Twofold<Doubles> weight{lane_of(*at.hi.entry, lane), lane_of(*at.lo.entry, lane)};
        for (int32_t s = 0; s < spans; ++s) sums[i][s] = fma(weight, of_b[k][s], sums[i][s]);
      }
    }
    for (int32_t i = 0; i < n; ++i) {
      for (int32_t j = 0; j < n; ++j) {
        set_lane(*c.place(i, j).hi.entry, lane, lane_of(sums[i][j / kSize].hi, j % kSize));
        set_lane(*c.place(i, j).lo.entry, lane, lane_of(sums[i][j / kSize].lo, j % kSize));
      }
    }
  }
}

template <int kParts>
using PackedProblem = Problem<CpuBlock<Doubles>, kParts>;

template <int kParts>
OMF_SELDOM void redo(PackedGroup& group, const PackedProblem<kParts>& problem,
                     const Work<CpuBlock<Doubles>, kParts>& work, const Doubles&,
                     const Doubles::Mask& lanes) {
  redo_twofold(group, problem, work, lanes);
}

template <int kParts>
OMF_SELDOM CpuBlock<Doubles> solve_packed(PackedGroup& group, const PackedProblem<kParts>& problem,
                                          bool is_from_float) {
  if (is_from_float) return exponentiate(group, problem, kTrustedBitsForFloat);
  const int32_t n = problem.a.value.rows;
  const Work<CpuBlock<Doubles>, kParts> work{
      new_jet<kParts>(group, n), new_jet<kParts>(group, n), new_jet<kParts>(group, n), {}};
  redo(group, problem, work, Doubles(0), problem.count > 0.0);
  return work.x.last();
}

// `count` is 0 in the lanes that stay as they are.
template <int kParts, class V>
OMF_SELDOM void redo_packed(const V* a, const V scale, const V count, V* result, int32_t n,
                            int used) {
  int lanes[V::kSize], total = 0;
  for (int lane = 0; lane < used; ++lane) {
    if (lane_of(count, lane) > 0) lanes[total++] = lane;
  }
  PackedGroup group(n, kParts);
  for (int first = 0; first < total; first += Doubles::kSize) {
    const int size = std::min(total - first, int(Doubles::kSize));
    group.start(size);
    PackedProblem<kParts> packed{new_jet<kParts>(group, n), 0.0, 0.0};
    if (first > 0) fill(packed.a.value.part(0, 0, kParts * n, n), 0);
    for (int k = 0; k < size; ++k) {
      const int lane = lanes[first + k];
      set_lane(packed.scale, k, lane_of(scale, lane));
      set_lane(packed.count, k, lane_of(count, lane));
      for (int32_t e = 0; e < inputs_of(kParts) * n * n; ++e) {
        set_lane(packed.a.value.first.entry[e], k, lane_of(a[e], lane));
      }
    }
    const Doubles* found = solve_packed(group, packed, kIsFloat<V>).first.entry;
    for (int k = 0; k < size; ++k) {
      // The lanes past the last problem are written over it.
      const int lane = lanes[first + k], end = lane == used - 1 ? V::kSize : lane + 1;
      for (int32_t e = 0; e < n * n; ++e) {
        const auto entry = typename V::Scalar(lane_of(found[e], k));
        for (int to = lane; to < end; ++to) set_lane(result[e], to, entry);
      }
    }
  }
}

template <class V, int kOrder, int kParts>
OMF_INLINE void redo(matrix::CpuGroup<V, kOrder>& group,
                     const Problem<CpuBlock<V>, kParts>& problem,
                     const Work<CpuBlock<V>, kParts>& work, const V&,
                     const typename V::Mask& lanes) {
  redo_packed<kParts>(problem.a.value.first.entry, problem.scale, select(lanes, problem.count, 0),
                      work.x.last().first.entry, problem.a.value.rows, group.count());
}

}  // namespace omf::op_matrix_exp
