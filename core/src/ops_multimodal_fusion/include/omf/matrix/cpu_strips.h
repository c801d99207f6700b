// The CPU's two ways to solve strips (strips.h), which give the same bits. Nothing is copied: a
// strip is a task with other addresses and strides.
#pragma once

#include "omf/matrix/cpu_threads.h"
#include "omf/matrix/strips.h"

namespace omf::matrix {

template <class Solver>
class CpuStrips {
 public:
  CpuStrips(const CpuTask& whole, int64_t count)
      : whole_(whole),
        count_(count),
        columns_(columns_to_cut(whole.task)),
        lanes_(whole.task.inputs[0].type == Element::kFloat32 ? kLanes : kLanes / 2) {}

  // Of the widest strip, or of a task that is not cut.
  static Needs needs_for(const Task& whole) {
    if (columns_to_cut(whole) <= kWidest) return needs_of(Tag<Solver>(), whole);
    Task strip = whole;
    narrow_to(Tag<Solver>(), strip, kWidest);
    return strip.needs;
  }

  // If not, the task is best solved as it is.
  bool are_needed() const { return columns_ > kWidest || (columns_ > 1 && go_along_lanes()); }

  // `least` is how many multiplications in each lane are worth a thread.
  void solve(const char* name, int64_t least, const char* advice) const {
    const int64_t of_column = entries_of(whole_.task.inputs[0]) + 8;
    if (!go_along_lanes()) {
      const auto solve = [&](int64_t begin, int64_t end) { one_after_another(begin, end); };
      return share_out(name, count_, kLanes, least / (of_column * columns_), solve, advice);
    }
    const int64_t runs = divide_up(columns_, kRun);
    const auto solve = [&](int64_t begin, int64_t end) {
      CpuTask strips = whole_;
      for (int64_t index = begin / runs; index * runs < end; ++index) {
        side_by_side(strips, index, std::max<int64_t>(begin - index * runs, 0) * kRun,
                     std::min((end - index * runs) * kRun, columns_));
      }
    };
    share_out(name, count_ * runs, 1, least / (of_column * width_in_lanes()), solve, advice);
  }

 private:
  static constexpr int32_t kWidest = 32;
  // A lane's strip takes whole cache lines, whether the operand lies by rows or by columns.
  static constexpr int64_t kLanes = 16, kWidestInLanes = 16, kRun = kLanes * kWidestInLanes;

  static int64_t divide_up(int64_t x, int64_t y) { return (x + y - 1) / y; }

  // Counts in the time that a group takes for one column.
  bool go_along_lanes() const {
    if (whole_.task.needs.group == 1) return false;  // its problems do not share lanes
    if (columns_ >= 2 * kRun) return true;           // or few matrices would leave threads idle
    const int64_t set_up = whole_.task.needs.set_up;
    const int64_t of_call = 400 / (entries_of(whole_.task.inputs[0]) + 24);
    const int64_t width = width_in_lanes();
    const int64_t of_matrix = divide_up(columns_ / width, lanes_) * (set_up + width) +
                              divide_up(columns_ % width, lanes_) * (set_up + 1);
    return count_ * (of_matrix + of_call) <
           divide_up(count_, lanes_) * (divide_up(columns_, kWidest) * set_up + columns_);
  }

  // Fills the lanes, and if it can leaves no columns over.
  int64_t width_in_lanes() const {
    const int64_t least = std::min(divide_up(columns_, lanes_), kWidestInLanes);
    for (int64_t width = least; width <= std::min(least + 3, kWidestInLanes); ++width) {
      if (columns_ % width == 0) return width;
    }
    return least;
  }

  // Each lane has a matrix, and takes its strips in turn while that is in the cache.
  void one_after_another(int64_t begin, int64_t end) const {
    const int64_t width = divide_up(columns_, divide_up(columns_, kWidest));
    CpuTask strip = whole_;
    for (; begin < end; begin += 2 * kLanes) {
      for (int64_t column = 0; column < columns_; column += width) {
        pose(strip, 0, column, std::min(width, columns_ - column));
        solve_on_cpu(strip, begin, std::min(end, begin + 2 * kLanes));
      }
    }
  }

  // Each lane has a strip of columns [begin, end) of one problem, and all share its matrix.
  void side_by_side(CpuTask& strips, int64_t index, int64_t begin, int64_t end) const {
    for (const int64_t width : {width_in_lanes(), int64_t{1}}) {
      const int64_t count = (end - begin) / width;
      if (count == 0) continue;
      pose(strips, index, begin, width);
      const auto walk = [&](const Operand& x) { return BatchWalk(x.is_cut * width * x.across); };
      std::ranges::transform(strips.task.inputs, strips.input_walks, walk);
      std::ranges::transform(strips.task.outputs, strips.output_walks, walk);
      solve_on_cpu(strips, 0, count);
      begin += count * width;
    }
  }

  // Makes `strip` begin at that column of problem `index`.
  void pose(CpuTask& strip, int64_t index, int64_t column, int64_t width) const {
    narrow_to(Tag<Solver>(), strip.task, int32_t(width));
    const auto bytes = [&](const Operand& x, const BatchWalk& walk) {
      return (walk.offset(index) + x.is_cut * column * x.across) * size_of(x.type);
    };
    for (int i = 0; i < kMaxInputs; ++i) {
      if (!whole_.inputs[i]) continue;
      strip.inputs[i] = static_cast<const char*>(whole_.inputs[i]) +
                        bytes(whole_.task.inputs[i], whole_.input_walks[i]);
    }
    for (int i = 0; i < kMaxOutputs; ++i) {
      const Operand& x = whole_.task.outputs[i];
      char* const start = static_cast<char*>(whole_.outputs[i]);
      const bool is_written = start && (x.is_cut || column == 0);
      strip.outputs[i] = is_written ? start + bytes(x, whole_.output_walks[i]) : nullptr;
    }
  }

  const CpuTask& whole_;
  const int64_t count_, columns_, lanes_;
};

}  // namespace omf::matrix
