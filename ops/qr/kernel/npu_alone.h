// The NPU's blocks for a problem that is alone. An entry is one float, a value is that float in
// all of a tile, and block.h's operations run their lanes along the rows.
//
// An operand must start a block of 8, so a result is cut out by a mask, and what goes into it is
// gathered unless it already lies alike.
#pragma once

#include "kernel/choice.h"
#include "omf/matrix/npu_block.h"

namespace omf::op_qr {

using matrix::as_ints, matrix::as_words, matrix::Floats, matrix::Ints, matrix::issue, matrix::Op;
using matrix::kFloatBytes, matrix::kLaneStep, matrix::kRepeat, matrix::Tile;
namespace ordered = npu::ordered;

// One core's memory. Any operation may overwrite `offsets`, `line`, `sums` and `weights`.
struct AloneBuffers {
  npu::Pool& pool;
  Floats blocks, offsets, line;
  Floats sums, weights;  // for each row: a repeat, and a block
  Ints counting, zeros;  // 0, 1, 2 and so on for a line; and a repeat

  OMF_INLINE void start(const Floats& scratch) {
    offsets = scratch, line = offsets[kLine], sums = line[kLine];
    weights = sums[kMostLines * kRepeat];
    counting = as_ints(scratch)[kScratch], zeros = counting[kLine];
    blocks = scratch[kScratch + kTables];
    ordered::CreateVecIndex(counting, int32_t(0), uint32_t(kLine));
    ordered::Duplicate(zeros, int32_t(0), kRepeat);
  }

  OMF_INLINE Tile spread(const Floats& from, int32_t at) const {
    const Tile value(pool);
    ordered::Gather(value.data(), from, zeros.ReinterpretCast<uint32_t>(),
                    uint32_t(at * kFloatBytes), uint32_t(kRepeat));
    return value;
  }

  // With `offsets` counting steps.
  OMF_INLINE void gather(const Floats& to, int32_t first, int32_t step, int32_t count) const {
    ordered::Muls(as_ints(offsets), as_ints(offsets), step * kFloatBytes, count);
    ordered::Gather(to, blocks, as_words(offsets), uint32_t(first * kFloatBytes), uint32_t(count));
  }
};

struct AlonePlace {
  using Value = Tile;
  const AloneBuffers* buffers;
  int32_t entry;

  OMF_INLINE AlonePlace operator+(int32_t entries) const { return {buffers, entry + entries}; }
  OMF_INLINE int32_t lead() const { return entry % kLaneStep; }
  OMF_INLINE Floats start_of_block() const { return buffers->blocks[entry - lead()]; }
  OMF_INLINE Tile load() const { return buffers->spread(buffers->blocks, entry); }
  OMF_INLINE void store(const Tile& value) const {
    uint64_t only[2] = {uint64_t(1) << lead(), 0};
    AscendC::Max(as_ints(start_of_block()), value.data<int32_t>(), value.data<int32_t>(), only,
                 uint8_t(1), AscendC::BinaryRepeatParams(1, 1, 1, 8, 8, 8));
    ordered::barrier();
  }
};

using AloneBlock = matrix::Block<AlonePlace>;

namespace detail {

constexpr uint8_t kBlocksInRepeat = kRepeat / kLaneStep;

OMF_INLINE AloneBlock upright(const AloneBlock& a) { return a.across == 1 ? a : a.transposed(); }

// A repeat of each row of an upright block, `at` floats past the start of its first block.
struct Strip {
  OMF_INLINE explicit Strip(const AloneBlock& a)
      : start(a.first.start_of_block()),
        lead(a.first.lead()),
        end(a.rows > 0 && a.columns > 0 ? lead + a.columns : 0),
        rows(uint8_t(a.rows)),
        pitch(uint8_t(a.down / kLaneStep)) {}

  // To the next one, if there is one.
  OMF_INLINE bool advance() {
    if ((at += kRepeat) >= end) return false;
    const uint64_t all = ~uint64_t(0);
    mask[0] = (end - at < kRepeat ? ~(all << (end - at)) : all) & all << (at == 0 ? lead : 0);
    return true;
  }

  OMF_INLINE Floats floats() const { return start[at]; }

  template <Op kOp, class T>
  OMF_INLINE void apply(const AscendC::LocalTensor<T>& out, const AscendC::LocalTensor<T>& x,
                        const AscendC::LocalTensor<T>& y,
                        const AscendC::BinaryRepeatParams& steps) {
    issue<kOp>(out, x, y, &mask[0], rows, steps);
    ordered::barrier();
  }

  Floats start;
  int32_t lead, end, at = -kRepeat;
  uint8_t rows, pitch;
  uint64_t mask[2] = {0, 0};
};

// The row x, with its first entry at place `lead`.
OMF_INLINE Floats aligned(const AloneBlock& x, int32_t lead) {
  if (x.across == 1 && x.first.lead() == lead) return x.first.start_of_block();
  const AloneBuffers& buffers = *x.first.buffers;
  const Ints offsets = as_ints(buffers.offsets);
  ordered::Adds(offsets, buffers.counting, -lead, lead + x.columns);
  ordered::Maxs(offsets, offsets, int32_t(0), lead + x.columns);
  buffers.gather(buffers.line, x.first.entry, x.across, lead + x.columns);
  return buffers.line;
}

template <Op kOp>
OMF_INLINE void apply_to_entries(const AloneBlock& a, const Tile& value) {
  for (Strip strip(upright(a)); strip.advance();) {
    strip.apply<kOp>(strip.floats(), strip.floats(), value.data(),
                     {1, 1, 1, strip.pitch, strip.pitch, 0});
  }
}

OMF_INLINE void copy_into_row(const AloneBlock& row, const Floats& from) {
  for (Strip strip(row); strip.advance();) {
    const Ints source = as_ints(from)[strip.at];
    strip.apply<Op::kMax>(as_ints(strip.floats()), source, source, {1, 1, 1, 0, 0, 0});
  }
}

// Leaves the product of each row of an upright block with the row x in `weights`, side by side.
OMF_INLINE void dot_each_row(const AloneBlock& a, const AloneBlock& x) {
  const AloneBuffers& buffers = *a.first.buffers;
  const Floats line = aligned(x, a.first.lead());
  ordered::Duplicate(buffers.sums, 0.0f, a.rows * kRepeat);
  for (Strip strip(a); strip.advance();) {
    strip.apply<Op::kAddProduct>(buffers.sums, strip.floats(), line[strip.at],
                                 {1, 1, 1, kBlocksInRepeat, strip.pitch, 0});
  }
  AscendC::WholeReduceSum(buffers.weights, buffers.sums, kRepeat, a.rows, 1, 1, kBlocksInRepeat);
  ordered::barrier();
}

template <Op kOp>
OMF_INLINE void merge_into_sums(const AloneBlock& a) {
  const Floats sums = a.first.buffers->sums;
  for (Strip strip(a); strip.advance();) {
    strip.apply<kOp>(sums, sums, strip.floats(),
                     {1, 1, 1, kBlocksInRepeat, kBlocksInRepeat, strip.pitch});
  }
}

}  // namespace detail

OMF_INLINE void fill(const AloneBlock& block, float value) {
  const AloneBlock a = detail::upright(block);
  const int32_t at_once = a.down % kLaneStep == 0 ? a.rows : 1;  // which a diagonal's is not
  for (int32_t i = 0; i < a.rows; i += at_once) {
    for (detail::Strip strip(a.part(i, 0, at_once, a.columns)); strip.advance();) {
      AscendC::Duplicate(strip.floats(), value, strip.mask, strip.rows, uint16_t(1), strip.pitch);
      ordered::barrier();
    }
  }
}

OMF_INLINE void copy(const AloneBlock& block, const AloneBlock& source) {
  const AloneBlock to = detail::upright(block);
  const AloneBlock from = block.across == 1 ? source : source.transposed();
  for (int32_t i = 0; to.columns > 0 && i < to.rows; ++i) {
    detail::copy_into_row(to.row(i), detail::aligned(from.row(i), to.place(i).lead()));
  }
}

OMF_INLINE void add(const AloneBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kAdd>(a, value);
}

OMF_INLINE void multiply(const AloneBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kMul>(a, value);
}

OMF_INLINE void divide(const AloneBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kDiv>(a, value);
}

// The block must be upright.
OMF_INLINE void subtract_outer(const AloneBlock& a, const AloneBlock& column,
                               const AloneBlock& row) {
  if (a.rows <= 0 || a.columns <= 0) return;
  const AloneBuffers& buffers = *a.first.buffers;
  const int32_t count = a.rows * kLaneStep;
  ordered::ShiftRight(as_ints(buffers.offsets), buffers.counting, int32_t(3), count);
  buffers.gather(buffers.weights, column.first.entry, column.down, count);
  ordered::Muls(buffers.weights, buffers.weights, -1.0f, count);
  const Floats line = detail::aligned(row, a.first.lead());
  for (detail::Strip strip(a); strip.advance();) {
    strip.apply<Op::kAddProduct>(strip.floats(), line[strip.at], buffers.weights,
                                 {1, 1, 0, strip.pitch, 0, 1});
  }
}

// x must be upright.
OMF_INLINE Tile dot(const AloneBlock& x, const AloneBlock& y) {
  detail::dot_each_row(x, y);
  return x.first.buffers->spread(x.first.buffers->weights, 0);
}

OMF_INLINE void weigh_rows(const AloneBlock& y, const AloneBlock& x, const AloneBlock& a) {
  if (a.down == 1 && y.across == 1 && y.first.lead() == 0) {
    detail::dot_each_row(a.transposed(), x);
    return detail::copy_into_row(y, a.first.buffers->weights);
  }
  for (int32_t j = 0; j < a.columns; ++j) y.set(0, j, dot(x, a.column(j).transposed()));
}

// The least entry, once the greatest has been negated and counts as one.
OMF_INLINE Tile largest(const AloneBlock& block) {
  const AloneBlock a = detail::upright(block);
  const AloneBuffers& buffers = *a.first.buffers;
  const int32_t count = a.rows * kRepeat;
  ordered::Duplicate(buffers.sums, 0.0f, count);
  detail::merge_into_sums<Op::kMax>(a);
  ordered::Muls(buffers.sums, buffers.sums, -1.0f, count);
  detail::merge_into_sums<Op::kMin>(a);
  ordered::Abs(buffers.sums, buffers.sums, count);
  matrix::fold<Op::kMax>(buffers.sums, a.rows, kRepeat);
  AscendC::WholeReduceMax(buffers.weights, buffers.sums, kRepeat, 1, 1, 1, detail::kBlocksInRepeat);
  ordered::barrier();
  return buffers.spread(buffers.weights, 0);
}

// The rows must start their blocks.
OMF_INLINE void swap_rows(const AloneBlock& a, int32_t k, const Tile& other, int32_t first) {
  const auto i = int32_t(ordered::first_value(other.data()));
  if (i < first) return;
  const Floats one = a.place(k).start_of_block(), another = a.place(i).start_of_block();
  matrix::copy(a.first.buffers->line, one, a.columns);
  matrix::copy(one, another, a.columns);
  matrix::copy(another, a.first.buffers->line, a.columns);
}

// The size must be the row's largest.
OMF_INLINE Tile place_of_size(const AloneBlock& row, const Tile&) {
  const AloneBuffers& buffers = *row.first.buffers;
  ordered::Abs(buffers.line, detail::aligned(row, 0), row.columns);
  AscendC::ReduceMax(buffers.weights, buffers.line, buffers.sums, row.columns, /*calIndex=*/true);
  ordered::barrier();
  ordered::wait_for_vectors();
  const union {
    float stored;
    int32_t place;
  } index{buffers.weights.GetValue(1)};
  const Tile place(buffers.pool);
  ordered::Duplicate(place.data(), float(index.place), kRepeat);
  return place;
}

OMF_INLINE void swap_columns(const AloneBlock& a, const Tile& other) {
  const auto j = int32_t(ordered::first_value(other.data()));
  for (int32_t i = 0; i < a.rows; ++i) {
    const Tile first = a(i, 0);
    a.set(i, 0, a(i, j));
    a.set(i, j, first);
  }
}

}  // namespace omf::op_qr
