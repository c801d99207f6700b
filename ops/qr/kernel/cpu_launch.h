// Runs a solver in lanes, or on one problem after another.
#pragma once

#include "kernel/cpu_alone.h"
#include "kernel/cpu_in_lanes.h"
#include "kernel/factor.h"
#include "kernel/least_squares.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_qr {

using matrix::CpuTask, matrix::Orders, matrix::Tag;

// A group (task.h) of one problem.
template <class T>
class AloneGroup {
 public:
  using Value = Number<T>;
  using Matrix = AloneBlock<T>;

  AloneGroup(const CpuTask& task, T* room, int64_t index)
      : task_(task), next_(room), end_(room + entries_in_lanes(task.task)), index_(index) {}

  const matrix::Task& task() const { return task_.task; }
  bool has(int input) const { return task().inputs[input].rows > 0; }
  bool wants(int output) const { return task().outputs[output].rows > 0; }
  OMF_INLINE Value splat(T value) const { return value; }
  OMF_INLINE bool any(const typename Value::Mask& mask) const { return matrix::any_lane(mask); }

  Matrix block(int32_t rows, int32_t columns) {
    const int32_t down = (columns + kCpuRowStep - 1) / kCpuRowStep * kCpuRowStep;
    if (rows * down > end_ - next_) throw std::logic_error("a solver outgrew its task's needs");
    return {{std::exchange(next_, next_ + rows * down)}, rows, columns, down, 1};
  }

  // The entries of each column of A and of b become adjacent.
  Matrix read(int input) {
    const auto given = task_.input<T>(input, index_);
    const auto from = input == in::kA ? given : given.transposed();
    const Matrix a = block(from.rows, from.columns);
    move(from, strided(a));
    return input == in::kA ? a : a.transposed();
  }

  void write(int output, const Matrix& a, int32_t first_row = 0) const {
    auto to = task_.output<T>(output, index_);
    if (!to.data) return;
    if (task().outputs[output].type == Element::kInt32) {
      task_.output<int32_t>(output, index_)(0) = int32_t(*a.first.entry);
    } else {
      to.data += first_row * to.down;
      move(strided(a), to);
    }
  }

 private:
  static matrix::Strided<T> strided(const Matrix& a) {
    return {a.first.entry, a.rows, a.columns, a.down, a.across};
  }

  template <class From>
  static void move(const matrix::Strided<From> from, const matrix::Strided<T> to) {
    for (int32_t i = 0; i < from.rows; ++i) {
      if (from.across == 1 && to.across == 1) {
        std::copy_n(&from(i), from.columns, &to(i));
        continue;
      }
#pragma GCC unroll 4
      for (int32_t j = 0; j < from.columns; ++j) to(i, j) = from(i, j);
    }
  }

  const CpuTask& task_;
  T *next_, *const end_;
  const int64_t index_;
};

template <class T>
int32_t rows_at_once(const AloneGroup<T>&, int32_t rows) {
  return std::min(rows, kStrip);
}

template <class T>
void write_rows(AloneGroup<T>& group, int output, const AloneBlock<T>& rows, int32_t first) {
  group.write(output, rows, first);
}

template <class Solver, class T>
void solve_alone(const CpuTask& task, int64_t begin, int64_t end) {
  // Whole runs are read, around the first and last entries too.
  const int32_t size = entries_in_lanes(task.task) + 2 * kCpuRowStep;
  const matrix::Workspace<T> room(size);
  std::fill_n(room.get(), size, T(0));
  for (int64_t index = begin; index < end; ++index) {
    AloneGroup<T> group(task, room.get() + kCpuRowStep, index);
    Solver::solve(group);
  }
}

template <class Solver>
void solve_either_way(const CpuTask& task, int64_t begin, int64_t end) {
  if (!is_alone(task.task)) return matrix::solve_batch(Tag<Solver>(), Orders<>(), task, begin, end);
  const bool is_single = task.task.inputs[in::kA].type == Element::kFloat32;
  (is_single ? solve_alone<Solver, float> : solve_alone<Solver, double>)(task, begin, end);
}

inline void solve_batch(Tag<Factor>, Orders<>, const CpuTask& task, int64_t begin, int64_t end) {
  solve_either_way<Factor>(task, begin, end);
}

inline void solve_batch(Tag<LeastSquares>, Orders<>, const CpuTask& task, int64_t begin,
                        int64_t end) {
  solve_either_way<LeastSquares>(task, begin, end);
}

}  // namespace omf::op_qr
