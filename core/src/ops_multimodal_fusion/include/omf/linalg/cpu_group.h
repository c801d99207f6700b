// The CPU's group of problems (task.h), and the loop that runs a solver on a batch.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "omf/linalg/cpu_batch.h"
#include "omf/linalg/cpu_block.h"
#include "omf/linalg/cpu_transfer.h"

namespace omf::linalg {

// A member named `any` would hide the lanes' own.
template <class Mask>
OMF_INLINE bool any_lane(const Mask& mask) {
  return any(mask);
}

template <class V>
class CpuGroup {
  using T = typename V::Scalar;

 public:
  using Value = V;
  using Matrix = CpuBlock<V>;

  // Problems [first, first + count). `room` has entries_in_lanes(task) entries.
  CpuGroup(const CpuTask& task, V* room, int64_t first, int count)
      : task_(task),
        next_(room),
        end_(room + entries_in_lanes(task.task)),
        first_(first),
        count_(count) {}

  const Task& task() const { return task_.task; }
  bool has(int input) const { return task().inputs[input].rows > 0; }
  bool wants(int output) const { return task().outputs[output].rows > 0; }
  OMF_INLINE V splat(T value) const { return value; }
  OMF_INLINE bool any(const typename V::Mask& mask) const { return any_lane(mask); }

  OMF_INLINE CpuBlock<V> block(int32_t rows, int32_t columns) {
    if (rows * columns > end_ - next_) throw std::logic_error("a solver outgrew its task's needs");
    return {{std::exchange(next_, next_ + rows * columns)}, rows, columns, columns, 1};
  }

  OMF_INLINE CpuBlock<V> read(int input) {
    const Operand& operand = task().inputs[input];
    const CpuBlock<V> a = block(operand.rows, operand.columns);
    operand.type == Element::kInt32 ? read_as<int32_t>(input, a) : read_as<T>(input, a);
    return a;
  }

  OMF_INLINE void write(int output, const CpuBlock<V> a) const {
    if (!wants(output)) return;
    const bool whole = task().outputs[output].type == Element::kInt32;
    whole ? write_as<int32_t>(output, a) : write_as<T>(output, a);
  }

 private:
  template <class Stored>
  void read_as(int input, const CpuBlock<V> a) const {
    const Operand& operand = task().inputs[input];
    const Stored* matrices[V::kSize];
    task_.input_walks[input].locate(static_cast<const Stored*>(task_.inputs[input]), first_, count_,
                                    matrices);
    gather(a.first.entry, matrices, {a.rows, operand.down, a.down},
           {a.columns, operand.across, a.across});
  }

  template <class Stored>
  void write_as(int output, const CpuBlock<V> a) const {
    const Operand& operand = task().outputs[output];
    Stored* matrices[V::kSize];
    task_.output_walks[output].locate(static_cast<Stored*>(task_.outputs[output]), first_, count_,
                                      matrices);
    scatter(a.first.entry, matrices, {a.rows, operand.down, a.down},
            {a.columns, operand.across, a.across});
  }

  const CpuTask& task_;
  V *next_, *const end_;
  const int64_t first_;
  const int count_;
};

template <class Solver, class V>
void solve_in_lanes(const CpuTask& task, int64_t begin, int64_t end) {
  const Workspace<V> room(entries_in_lanes(task.task));
  for (int64_t first = begin; first < end; first += V::kSize) {
    CpuGroup<V> group(task, room.get(), first, int(std::min<int64_t>(V::kSize, end - first)));
    Solver::solve(group);
  }
}

// Two registers at a time hide divisions and share each loop's cost, until they outgrow the cache.
template <class Solver, class T>
void solve_in_type(const CpuTask& task, int64_t begin, int64_t end) {
  constexpr int kMostEntries = 320;
  if (end - begin > SolverLanes<T>::kSize && entries_in_lanes(task.task) <= kMostEntries) {
    solve_in_lanes<Solver, SolverLanes<T, 2>>(task, begin, end);
  } else {
    solve_in_lanes<Solver, SolverLanes<T>>(task, begin, end);
  }
}

template <class Solver>
void solve_batch(const CpuTask& task, int64_t begin, int64_t end) {
  const bool single = task.task.inputs[0].type == Element::kFloat32;
  (single ? solve_in_type<Solver, float> : solve_in_type<Solver, double>)(task, begin, end);
}

}  // namespace omf::linalg
