// What householder.h asks of a back end, for traced lanes.
#pragma once

#include "omf/trace/block.h"

namespace omf::op_qr {

using matrix::Traced, matrix::TracedBlock;

inline Traced place_of_size(const TracedBlock& row, const Traced& size) {
  Traced place = 0.0f;
  for (int32_t j = row.columns - 1; j > 0; --j) place = select(abs(row(0, j)) == size, j, place);
  return place;
}

inline void swap_columns(const TracedBlock& a, const Traced& other) {
  swap_rows(a.transposed(), 0, other, 1);
}

}  // namespace omf::op_qr
