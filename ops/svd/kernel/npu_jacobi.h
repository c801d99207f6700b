// One-sided Jacobi on a group of matrices, all disjoint pairs of columns at once.
//
// Rounds pair each column with its right and its left neighbour in turn, and every pair changes
// places. In n rounds all pairs meet, in an order equivalent to the row-cyclic one, and the columns
// end up reversed. With even and odd columns stored apart, a round's operands are two plain runs.
//
// Sweeps that only its neighbours need just reverse a converged matrix, which sorting undoes.
#pragma once

#include "kernel/choice.h"
#include "kernel/rotation.h"
#include "omf/matrix/npu_block.h"
#include "omf/matrix/npu_transfer.h"

namespace omf::op_svd {

using namespace matrix;

// One core's view of the matrices that it is solving. `room` follows `a`, as tiling.h lays it out.
struct Group {
  OMF_INLINE Group(const NpuBlock& a, const NpuBlock& room, int32_t wanted_columns)
      : rows(a.rows),
        columns(a.columns),
        long_columns(wanted_columns),
        lanes(a.first.buffers->lanes),
        first(a.first),
        unit(room.place(room.rows - 1)),
        matrices(first.floats()),
        scratch(first.buffers->scratch) {}

  OMF_INLINE int32_t pitch() const { return columns * lanes; }
  OMF_INLINE NpuPlace line_place(int32_t index) const {
    return unit + (index - kLines) * (long_columns > columns ? long_columns : columns);
  }
  OMF_INLINE Floats line(int32_t index) const { return line_place(index).floats(); }
  // Where column j starts in a row while Jacobi runs.
  OMF_INLINE int32_t slot(int32_t j) const { return place_with_evens_first(j, columns) * lanes; }

  int32_t rows, columns, long_columns, lanes;
  NpuPlace first, unit;
  Floats matrices, scratch;
};

// Where the two sides of a round's pairs start in a row, and how many floats each has.
struct Round {
  int32_t p, q, width;
};

OMF_INLINE Round round_of(const Group& group, int32_t index) {
  const int32_t first = index % 2;
  return {group.slot(first), group.slot(first + 1), (group.columns - first) / 2 * group.lanes};
}

// Leaves the squared norm of every column in the first row of the scratch.
OMF_INLINE void measure_columns(const Group& group) {
  ordered::Mul(group.scratch, group.matrices, group.matrices, group.rows * group.pitch());
  fold<Op::kAdd>(group.scratch, group.rows, group.pitch());
}

OMF_INLINE Rotation<Tile> find_rotations(const Group& group, const Rows& p, const Rows& q,
                                         const Round& round) {
  measure_columns(group);
  const Floats products = group.scratch[group.pitch()];
  apply<Op::kMul>({products, round.width}, p, q, group.rows, round.width);
  fold<Op::kAdd>(products, group.rows, round.width);

  npu::Pool& pool = group.first.buffers->pool;
  pool.count = int32_t(whole_repeats(round.width));
  pool.inputs[0] = group.scratch[round.p];
  pool.inputs[1] = group.scratch[round.q];
  const Tile pp(pool, 0), qq(pool, 1);
  const npu::Mask matters = min(pp, qq) > kNpuNegligible;
  // The scale is applied in place, because two more tiles would make the groups smaller.
  const ColumnPair<Tile> pair{pp, qq, npu_scale_for(pp, qq)};
  const Floats factor = pair.pq.data();
  ordered::Mul(pp.data(), pp.data(), factor, round.width);
  ordered::Mul(qq.data(), qq.data(), factor, round.width);
  ordered::Mul(factor, factor, products, pool.count);
  const npu::Mask active = is_skew(pair, group.rows) & matters;
  return rotation(pair, active);
}

// Rotates a round's pairs in the first `height` rows and makes p and q change places. Adds a
// positive number to `moved` for each pair that needed it.
OMF_INLINE void rotate_and_swap(const Group& group, const Round& round, int32_t height,
                                const Floats& moved) {
  const int32_t width = round.width;
  const Rows p{group.matrices[round.p], group.pitch()}, q{group.matrices[round.q], group.pitch()};
  Rotation<Tile> by = find_rotations(group, p, q, round);
  renormalize(by.cos, by.sin);
  ordered::Add(moved, moved, abs(by.sin).data(), width);

  const Tile minus_sin = -by.sin;
  const Rows cos{by.cos.data(), 0}, p_cos{group.scratch, width};
  apply<Op::kMul>(p_cos, p, cos, height, width);
  apply<Op::kMul>(p, p, {minus_sin.data(), 0}, height, width);
  apply<Op::kAddProduct>(p, q, cos, height, width);
  apply<Op::kScaleAndAdd>(q, {by.sin.data(), 0}, p_cos, height, width);
}

// Makes the columns of A orthogonal, and rotates any rows below A (those of V) with them. Returns
// whether the columns are left reversed. Uses lines 0 to 2.
OMF_INLINE bool orthogonalize(const Group& group, int32_t height) {
  const int32_t n = group.columns, widest = n / 2 * group.lanes;
  const Floats moved = group.line(2);
  bool reversed = false;
  for (int32_t sweep = 0; sweep < kMaxSweeps && n > 1; ++sweep) {
    ordered::Duplicate(moved, 0.0f, widest);
    for (int32_t step = 0; step < n; ++step) {
      const Round round = round_of(group, sweep * n + step);
      if (round.width == 0) continue;
      rotate_and_swap(group, reversed ? Round{round.q, round.p, round.width} : round, height,
                      moved);
    }
    reversed = !reversed;
    if (!any_positive(moved, group.line(0), group.line(1), widest)) break;
  }
  return reversed;
}

OMF_INLINE void swap_marked(const Floats& line, const Round& round, const Bits& mask,
                            const Floats& spare) {
  const Floats left = line[round.p], right = line[round.q];
  choose(spare, mask, right, left, round.width);
  choose(right, mask, left, right, round.width);
  copy(left, spare, round.width);
}

// A stable odd-even sort of the columns by falling norm, which moves no column. Leaves the norms in
// line 0, and in line 1 the byte offset in a row of the column that has each. Uses every line.
OMF_INLINE void sort_columns(const Group& group, bool reversed) {
  const int32_t n = group.columns, lanes = group.lanes;
  const Floats norms = group.line(2), places = group.line(3), lane = group.line(0);
  measure_columns(group);
  ordered::CreateVecIndex(lane, 0.0f, uint32_t(lanes));
  for (int32_t j = 0; j < n; ++j) {
    const int32_t from = group.slot(reversed ? n - 1 - j : j);
    ordered::Sqrt(norms[group.slot(j)], group.scratch[from], lanes);
    ordered::Adds(places[group.slot(j)], lane, float(from), lanes);
  }
  const Bits rising = as_bits(group.scratch);
  for (int32_t step = 0; step < n; ++step) {
    const Round round = round_of(group, step);
    if (round.width == 0) continue;
    mark_greater(rising, norms[round.q], norms[round.p], round.width);
    swap_marked(norms, round, rising, group.line(0));
    swap_marked(places, round, rising, group.line(0));
  }
  ordered::Muls(places, places, float(kFloatBytes), group.pitch());
  for (int32_t j = 0; j < n; ++j) {
    copy(group.line(0)[j * lanes], norms[group.slot(j)], lanes);
    ordered::Cast(as_ints(group.line(1))[j * lanes], places[group.slot(j)],
                  AscendC::RoundMode::CAST_RINT, uint32_t(lanes));
  }
}

}  // namespace omf::op_svd
