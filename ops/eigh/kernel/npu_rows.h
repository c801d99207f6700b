// The NPU's operations on rows. rotation.h says what each does.
#pragma once

#include "omf/matrix/npu_block.h"

namespace omf::op_eigh {

using matrix::apply, matrix::Floats, matrix::NpuBlock, matrix::Op, matrix::Rows, matrix::Tile;
using matrix::detail::entries_of_row, matrix::detail::lanes_of, matrix::detail::scratch_of;

OMF_INLINE Tile dot(const NpuBlock& x, const NpuBlock& y) {
  const int32_t lanes = lanes_of(x);
  const Floats terms = scratch_of(x);
  apply<Op::kMul>({terms, lanes}, entries_of_row(x, 0), entries_of_row(y, 0), x.columns, lanes);
  matrix::fold<Op::kAdd>(terms, x.columns, lanes);
  const Tile sum(x.first.buffers->pool);
  matrix::copy(sum.data(), terms, lanes);
  return sum;
}

OMF_INLINE void weigh_rows(const NpuBlock& y, const NpuBlock& x, const NpuBlock& a) {
  const int32_t lanes = lanes_of(a), width = a.columns * lanes;
  const Floats terms = scratch_of(a);
  for (int32_t i = 0; i < a.rows; ++i) {
    apply<Op::kMul>({terms[i * width], lanes}, entries_of_row(a, i), {x.place(0, i).floats(), 0},
                    a.columns, lanes);
  }
  matrix::fold<Op::kAdd>(terms, a.rows, width);
  matrix::copy(entries_of_row(y, 0), {terms, lanes}, a.columns, lanes);
}

OMF_INLINE void mix(const NpuBlock& x, const NpuBlock& y, const Tile& c, const Tile& s,
                    const Tile& t) {
  const int32_t lanes = lanes_of(x), n = x.columns;
  const Rows of_x = entries_of_row(x, 0), of_y = entries_of_row(y, 0), to_y{scratch_of(x), lanes};
  apply<Op::kMul>(to_y, of_x, {t.data(), 0}, n, lanes);
  apply<Op::kMul>(of_x, of_x, {c.data(), 0}, n, lanes);
  apply<Op::kAddProduct>(of_x, of_y, {s.data(), 0}, n, lanes);
  apply<Op::kScaleAndAdd>(of_y, {c.data(), 0}, to_y, n, lanes);
}

}  // namespace omf::op_eigh
