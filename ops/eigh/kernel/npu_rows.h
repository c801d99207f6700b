// The NPU's operations on rows. rotation.h says what each does.
#pragma once

#include "omf/matrix/npu_block.h"

namespace omf::op_eigh {

using matrix::apply, matrix::NpuBlock, matrix::Op, matrix::Rows, matrix::Tile;
using matrix::detail::entries_of_row, matrix::detail::lanes_of, matrix::detail::scratch_of;

OMF_INLINE void mix(const NpuBlock& x, const NpuBlock& y, const Tile& c, const Tile& s,
                    const Tile& t) {
  const int32_t lanes = lanes_of(x), n = x.columns;
  const Rows of_x = entries_of_row(x, 0), of_y = entries_of_row(y, 0), to_y{scratch_of(x), lanes};
  apply<Op::kMul>(to_y, of_x, {t.data(), 0}, n, lanes);
  apply<Op::kMul>(of_x, of_x, {c.data(), 0}, n, lanes);
  apply<Op::kAddProduct>(of_x, of_y, {s.data(), 0}, n, lanes);
  apply<Op::kScaleAndAdd>(of_y, {c.data(), 0}, to_y, n, lanes);
}

OMF_INLINE void subtract_both_outers(const NpuBlock& a, const NpuBlock& x, const NpuBlock& y) {
  subtract_outer(a, x.transposed(), y);
  subtract_outer(a, y.transposed(), x);
}

template <class Group>
OMF_INLINE NpuBlock pack_rows(const Group&, const NpuBlock& a) {
  return a;
}

OMF_INLINE void unpack_rows(const NpuBlock&, const NpuBlock&) {}

template <class V>
struct Corners {
  template <class Group, class B>
  OMF_INLINE Corners(const Group&, const B&) {}

  template <class B>
  OMF_INLINE void weigh(const B& w, const B& v, const B& corner) const {
    weigh_rows(w, v, corner);
  }
  template <class B>
  OMF_INLINE void subtract(const B& corner, const B& v, const B& w) const {
    subtract_both_outers(corner, v, w);
  }
};

}  // namespace omf::op_eigh
