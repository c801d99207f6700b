// The CPU's group of problems (task.h), and the loop that runs a solver on a batch.
#pragma once

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "omf/matrix/cpu_batch.h"
#include "omf/matrix/cpu_lone.h"
#include "omf/matrix/cpu_spans.h"
#include "omf/matrix/cpu_transfer.h"

namespace omf::matrix {

// With a kOrder, input 0 is square and of that order, so that the solver's loops unroll.
template <class V, int kOrder = 0>
class CpuGroup {
  using T = typename V::Scalar;

 public:
  using Value = V;
  using Matrix = CpuBlock<V>;

  // Problems [first, first + count). Its blocks lie from `room` to `end`.
  CpuGroup(const CpuTask& task, V* room, V* end, int64_t first, int count)
      : task_(task), next_(room), end_(end), first_(first), count_(count) {}

  OMF_INLINE CpuGroup<V> of_any_order() const { return {task_, next_, end_, first_, count_}; }

  const Task& task() const { return task_.task; }
  bool has(int input) const { return task().inputs[input].rows > 0; }
  bool wants(int output) const { return task().outputs[output].rows > 0; }
  int32_t setting(int slot) const { return task().settings[slot]; }
  OMF_INLINE V splat(T value) const { return value; }
  OMF_INLINE bool any(const typename V::Mask& mask) const { return any_lane(mask); }

  OMF_INLINE CpuBlock<V> block(int32_t rows, int32_t columns) {
    if (rows * columns > end_ - next_) throw std::logic_error("a solver outgrew its task's needs");
    return {{std::exchange(next_, next_ + rows * columns)}, rows, columns, columns, 1};
  }

  OMF_INLINE CpuBlock<V> read(int input) {
    const Operand& operand = task().inputs[input];
    const CpuBlock<V> a =
        kOrder > 0 && input == 0 ? block(kOrder, kOrder) : block(operand.rows, operand.columns);
    if (is_unrolled(a, operand, task_.input_walks[input])) {
      const T* const data = static_cast<const T*>(task_.inputs[input]);
      move_squares<kOrder>(a.first.entry, data + first_ * kOrder * kOrder, operand.across == 1);
      return a;
    }
    if (operand.type != Element::kInt32) {
      read_into(input, a);
    } else {
      of_any_order().template read_as<int32_t>(input, a, 0);
    }
    return a;
  }

  OMF_INLINE CpuBlock<V> read_triangle(int input, bool is_upper) {
    constexpr int32_t kBand = 8;  // lines that are moved together
    const Operand& operand = task().inputs[input];
    const int32_t n = operand.rows;
    if (kOrder > 0 || n <= 2 * kBand) return read(input);
    const CpuBlock<V> a = block(n, n);
    const bool by_rows = operand.across < operand.down;
    for (int32_t line = 0; line < n; line += kBand) {
      const int32_t lines = std::min(kBand, n - line);
      const int32_t from = is_upper == by_rows ? line : 0;
      const int32_t length = is_upper == by_rows ? n - line : line + lines;
      const int32_t i = by_rows ? line : from, j = by_rows ? from : line;
      read_as<T>(input, a.part(i, j, by_rows ? lines : length, by_rows ? length : lines),
                 i * operand.down + j * operand.across);
    }
    return a;
  }

  OMF_INLINE void write(int output, const CpuBlock<V> a) const {
    // Strips share the outputs that are not cut, and only the first stores them.
    if (!task_.outputs[output] || (first_ > 0 && task_.output_walks[output].steps_by(0))) return;
    if (is_unrolled(a, task().outputs[output], task_.output_walks[output])) {
      T* const data = static_cast<T*>(task_.outputs[output]) + first_ * kOrder * kOrder;
      return move_squares<kOrder, const V>(a.first.entry, data, task().outputs[output].across == 1);
    }
    if (task().outputs[output].type != Element::kInt32) return write_at(output, a, 0, 0);
    write_from<int32_t>(output, a, 0);
  }

  // The rest is for solvers that run on the CPU alone. Part 1 is the imaginary one.
  OMF_INLINE void read_into(int input, const CpuBlock<V> a, int part = 0) const {
    of_any_order().template read_as<T>(input, a, part);
  }
  // Stores `a` with its first entry at (i, j).
  OMF_INLINE void write_at(int output, const CpuBlock<V> a, int64_t i, int64_t j,
                           int part = 0) const {
    const Operand& operand = task().outputs[output];
    write_from<T>(output, a, i * operand.down + j * operand.across + part);
  }
  const CpuTask& batch() const { return task_; }
  int64_t first() const { return first_; }
  int count() const { return count_; }  // further lanes repeat the last problem, and overwrite it

 private:
  template <class, int>
  friend class CpuGroup;

  OMF_INLINE bool is_unrolled(const CpuBlock<V> a, const Operand& stored,
                              const BatchWalk& walk) const {
    return kOrder > 0 && a.rows == kOrder && a.columns == kOrder && a.across == 1 &&
           a.down == kOrder && count_ == V::kSize && stored.type != Element::kInt32 &&
           std::min(stored.down, stored.across) == 1 &&
           std::max(stored.down, stored.across) == kOrder && walk.steps_by(kOrder * kOrder);
  }

  template <class Stored>
  __attribute__((noinline)) void read_as(int input, const CpuBlock<V> a, int64_t start) const {
    const Operand& operand = task().inputs[input];
    const Stored* const data = static_cast<const Stored*>(task_.inputs[input]) + start;
    if (count_ == 1 || task_.input_walks[input].steps_by(0)) {
      const Stored* from = data + task_.input_walks[input].offset(first_);
      return detail::update(a, [&](const V&, int32_t i, int32_t j) {
        return V(T(from[i * operand.down + j * operand.across]));
      });
    }
    const Stored* matrices[V::kSize];
    task_.input_walks[input].locate(data, first_, count_, matrices);
    gather(a.first.entry, matrices, {a.rows, operand.down, a.down},
           {a.columns, operand.across, a.across});
  }

  template <class Stored>
  OMF_INLINE void write_from(int output, const CpuBlock<V> a, int64_t start) const {
    if (count_ < V::kSize || a.columns > 1 || !task_.output_walks[output].steps_by(1)) {
      return of_any_order().template write_as<Stored>(output, a, start);
    }
    Stored* const to = static_cast<Stored*>(task_.outputs[output]) + start + first_;
    for (int32_t i = 0; i < a.rows; ++i) store_lanes(a(i), to + i * task().outputs[output].down);
  }

  template <class Stored>
  __attribute__((noinline)) void write_as(int output, const CpuBlock<V> a, int64_t start) const {
    const Operand& operand = task().outputs[output];
    Stored* const data = static_cast<Stored*>(task_.outputs[output]) + start;
    const int count = task_.output_walks[output].steps_by(0) ? 1 : count_;
    if (count == 1 || (count <= std::min(4, V::kPerRegister) && a.rows * a.columns <= 16)) {
      for (int lane = 0; lane < count; ++lane) {
        Stored* to = data + task_.output_walks[output].offset(first_ + lane);
        for (int32_t i = 0; i < a.rows; ++i) {
          for (int32_t j = 0; j < a.columns; ++j) {
            to[i * operand.down + j * operand.across] =
                Stored(a.place(i, j).entry->registers[0][lane]);
          }
        }
      }
      return;
    }
    Stored* matrices[V::kSize];
    task_.output_walks[output].locate(data, first_, count_, matrices);
    scatter(a.first.entry, matrices, {a.rows, operand.down, a.down},
            {a.columns, operand.across, a.across});
  }

  const CpuTask& task_;
  V *next_, *const end_;
  const int64_t first_;
  const int count_;
};

template <class Solver, class V, int kOrder = 0>
void solve_in_lanes(const CpuTask& task, int64_t begin, int64_t end) {
  // Allocating takes as long as solving one small matrix.
  constexpr int32_t kOnStack = (32 << 10) / sizeof(V);
  V on_stack[kOnStack];
  const int32_t entries = entries_in_lanes(task.task);
  const Workspace<V> on_heap = entries > kOnStack ? Workspace<V>(entries) : Workspace<V>();
  V* const room = entries > kOnStack ? on_heap.get() : on_stack;
  for (int64_t first = begin; first < end; first += V::kSize) {
    CpuGroup<V, kOrder> group(task, room, room + entries, first,
                              int(std::min<int64_t>(V::kSize, end - first)));
    Solver::solve(group);
  }
}

constexpr int64_t kFirstCache = 24 << 10, kSecondCache = 256 << 10;  // that a group may take

// Two registers at a time hide divisions and share each loop's cost. More lanes take more room, and
// gain only while that is in the cache.
template <class Solver, class T>
void solve_in_type(const CpuTask& task, int64_t begin, int64_t end) {
  using One = BatchLanes<T>;
  const int64_t count = end - begin;
  if constexpr (simd::kFused && requires { Solver::is_quicker_alone(task.task); }) {
    if (end == 1 && Solver::is_quicker_alone(task.task)) return solve_alone<Solver, T>(task, 0);
  }
  const int64_t bytes = (entries_in_lanes(task.task) - task.task.needs.seldom_used) * sizeof(One);
  if (count > One::kSize && 2 * bytes <= kFirstCache) {
    solve_in_lanes<Solver, BatchLanes<T, 2>>(task, begin, end);
  } else if (count > SolverLanes<T>::kSize && bytes <= kSecondCache) {
    solve_in_lanes<Solver, One>(task, begin, end);
  } else {
    solve_in_lanes<Solver, SolverLanes<T>>(task, begin, end);
  }
}

template <int... kOrders>
struct Orders {};

// Whether it took the batch. Machines without AVX2 are too few to be worth the compiler's time.
// A solver that declares kWaitsForRoots gets twice the registers, to fill those waits.
template <class Solver, class T, int kOrder>
bool solve_at_order(const CpuTask& task, int64_t begin, int64_t end) {
  if constexpr (simd::kFused && (sizeof(T) == 4 || kOrder <= 4)) {
    const Operand& a = task.task.inputs[0];
    if (a.rows != kOrder || a.columns != kOrder) return false;
    constexpr bool kWaits = requires { requires Solver::kWaitsForRoots; };
    if (kWaits && end - begin <= BatchLanes<T>::kSize) return false;
    solve_in_lanes<Solver, BatchLanes<T, kWaits ? 4 : 2>, kOrder>(task, begin, end);
    return true;
  }
  return false;
}

// Matrices of each of these orders get code of their own. A solver that picks its own lanes
// overloads this for its tag.
template <class Solver, int... kOrders>
void solve_batch(Tag<Solver>, Orders<kOrders...>, const CpuTask& task, int64_t begin, int64_t end) {
  const auto solve = [&]<class T>(T) {
    if (!(solve_at_order<Solver, T, kOrders>(task, begin, end) || ...)) {
      solve_in_type<Solver, T>(task, begin, end);
    }
  };
  task.task.inputs[0].type == Element::kFloat32 ? solve(float{}) : solve(double{});
}

}  // namespace omf::matrix
