// What householder.h asks of a back end, for problems that share the NPU's lanes.
#pragma once

#include "omf/matrix/npu_block.h"

namespace omf::op_qr {

// The three lines of the scratch, each as long as a row.
struct Lines {
  OMF_INLINE explicit Lines(const matrix::NpuBlock& a)
      : count(a.columns),
        lanes(matrix::detail::lanes_of(a)),
        width(count * lanes),
        marks(matrix::as_bits(matrix::detail::scratch_of(a))),
        first(matrix::detail::scratch_of(a)[width]),
        second(first[width]),
        counter(a.first.buffers->counter) {}

  OMF_INLINE void take(const matrix::Rows& row) const { copy({first, lanes}, row, count, lanes); }
  OMF_INLINE void spread(const matrix::Floats& entry) const {
    matrix::copy({second, lanes}, {entry, 0}, count, lanes);
  }
  OMF_INLINE void number() const {
    matrix::write_quotients(first, lanes, width, counter);
    npu::ordered::Cast(first, first, AscendC::RoundMode::CAST_FLOOR, uint32_t(width));
  }
  OMF_INLINE void mark_equal(const npu::Tile& value) const {
    spread(value.data());
    npu::ordered::Compare(marks, first, second, AscendC::CMPMODE::EQ, matrix::whole_repeats(width));
  }

  // Of the marked entries, with `others` for the rest.
  template <matrix::Op kOp>
  OMF_INLINE npu::Tile fold_marked(npu::Pool& pool, float others) const {
    matrix::choose(first, marks, first, others, width);
    matrix::fold<kOp>(first, count, lanes);
    const npu::Tile result(pool);
    matrix::copy(result.data(), first, lanes);
    return result;
  }

  int32_t count, lanes, width;
  matrix::Bits marks;
  matrix::Floats first, second;
  const matrix::Counter& counter;
};

OMF_INLINE npu::Tile place_of_size(const matrix::NpuBlock& row, const npu::Tile& size) {
  const Lines lines(row);
  lines.take(matrix::detail::entries_of_row(row, 0));
  npu::ordered::Abs(lines.first, lines.first, lines.width);
  lines.mark_equal(size);
  lines.number();
  return lines.fold_marked<matrix::Op::kMin>(size.pool(), float(row.columns));
}

OMF_INLINE void swap_columns(const matrix::NpuBlock& a, const npu::Tile& other) {
  const Lines lines(a);
  lines.number();
  lines.mark_equal(other);
  for (int32_t i = 0; i < a.rows; ++i) {
    const matrix::Rows row = matrix::detail::entries_of_row(a, i);
    lines.take(row);
    const npu::Tile picked = lines.fold_marked<matrix::Op::kAdd>(other.pool(), 0.0f);
    lines.take(row);
    lines.spread(row.first);
    matrix::choose(lines.first, lines.marks, lines.second, lines.first, lines.width);
    copy(row, {lines.first, lines.lanes}, lines.count, lines.lanes);
    a.set(i, 0, picked);
  }
}

}  // namespace omf::op_qr
