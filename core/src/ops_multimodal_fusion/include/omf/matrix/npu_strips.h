// How wide the NPU's strips (strips.h) are. They lie side by side in the lanes. Pure host code.
#pragma once

#include "omf/matrix/npu_tiling.h"
#include "omf/matrix/strips.h"

namespace omf::matrix {

// All the columns, unless those do not fit or would fill more lanes than the problems do.
template <class Solver>
constexpr int32_t width_of_strips(Tag<Solver> tag, Task task, int64_t count,
                                  const npu::Device& device) {
  constexpr int32_t kFew = 32, kMostUncut = 255;  // an instruction repeats no more often
  const int32_t columns = columns_to_cut(task);
  const auto lanes_at = [&](int32_t width) {
    narrow_to(tag, task, width);
    return plan_for(tag, task, count, device).share.lanes;
  };
  if (columns <= 1) return columns;
  if (columns <= kMostUncut) {
    const int32_t lanes = lanes_at(columns);
    if (lanes > 0 && columns <= std::max(lanes, kFew)) return columns;
  }
  // Each lane has a copy of the matrix, so a strip should be about as large.
  int32_t width = std::clamp(columns / kLaneStep, 1, task.inputs[0].rows);
  while (width > 1 && lanes_at(width) == 0) width /= 2;
  for (int32_t even = width; 2 * even > width; --even) {
    if (columns % even == 0) return even;  // which spares a launch for the rest
  }
  return width;
}

}  // namespace omf::matrix
