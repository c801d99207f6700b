// How a copy between two layouts is cut into DMA calls. Pure host code, free of ACL.
#pragma once

#include <vector>

#include "omf/npu/tiling.h"

namespace omf::npu {

// At most kMaxDimensions sizes, none zero. Strides count elements and are not negative.
inline StridedCopy plan_copy(const std::vector<int64_t>& sizes, const std::vector<int64_t>& from,
                             const std::vector<int64_t>& to, int element_bytes, int cores) {
  const int words = element_bytes / 2;
  // A DMA call steps forwards, by a gap that fits 32 bits.
  const auto walkable = [&](int64_t stride) { return stride > 0 && stride < INT32_MAX / 4; };
  const auto piece_along = [&](size_t d) -> int64_t {
    if (!walkable(from[d]) || !walkable(to[d])) return 1;
    const int64_t slot = from[d] == 1 && to[d] == 1 ? element_bytes : 32;
    return std::min(sizes[d], kCopyBufferBytes / slot);
  };
  size_t inner = 0;
  for (size_t d = 1; d < sizes.size(); ++d) {
    if (piece_along(d) >= piece_along(inner)) inner = d;
  }

  StridedCopy copy{};
  std::fill_n(copy.sizes, kMaxDimensions, 1);
  copy.element_words = words;
  copy.piece = sizes.empty() ? 1 : static_cast<int32_t>(piece_along(inner));
  copy.pieces = 1;
  for (size_t d = 0; d < sizes.size(); ++d) {
    const size_t place = d == inner ? kMaxDimensions - 1 : d - (d > inner);
    copy.sizes[place] = sizes[d];
    copy.from_strides[place] = from[d] * words;
    copy.to_strides[place] = to[d] * words;
    copy.pieces *= d == inner ? divide_up(sizes[d], copy.piece) : sizes[d];
  }
  copy.cores = static_cast<int32_t>(std::min<int64_t>(cores, copy.pieces));
  return copy;
}

}  // namespace omf::npu
