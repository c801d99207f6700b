// A group of one problem, whose blocks are plain columns of numbers. A value is the same in every
// lane, and the operations that take the time put their lanes down a column. The bits are a
// batch's.
#pragma once

#include <stdexcept>

#include "omf/matrix/cpu_batch.h"
#include "omf/matrix/cpu_block.h"

namespace omf::matrix {

template <class V>
struct LonePlace {
  using Value = V;
  static constexpr bool kOnCpu = true;
  typename V::Scalar* entry;

  OMF_INLINE LonePlace operator+(int32_t entries) const { return {entry + entries}; }
  OMF_INLINE V load() const { return *entry; }
  OMF_INLINE void store(const V& value) const { *entry = value.registers[0][0]; }
};

template <class V>
using LoneBlock = Block<LonePlace<V>>;

namespace detail {

// Calls f(i, mask) for the registers that cover a column. They start at aligned addresses, so that
// each load meets one earlier store, and `mask` has the lanes from row i on that lie in the block.
template <class V, class F>
OMF_INLINE void down_columns(const LoneBlock<V>& a, const F& f) {
  using T = typename V::Scalar;
  static constexpr T kCounting[] = {0, 1, 2, 3, 4, 5, 6, 7};
  const int32_t lead = reinterpret_cast<uintptr_t>(a.first.entry) / sizeof(T) % V::kSize;
  for (int32_t i = -lead; i < a.rows; i += V::kSize) {
    const V row = V::load(kCounting) + T(i);
    f(i, (row >= T(0)) & (row < T(a.rows)));
  }
}

// Each register x of the block becomes change(x, i, j), where i is its first row.
template <class V, class F>
OMF_INLINE void update_columns(const LoneBlock<V>& a, const F& change) {
  down_columns(a, [&](int32_t i, const auto& mask) __attribute__((always_inline)) {
    for (int32_t j = 0; j < a.columns; ++j) {
      const V old = V::load(a.place(i, j).entry);
      select(mask, change(old, i, j), old).store(a.place(i, j).entry);
    }
  });
}

}  // namespace detail

template <class V>
OMF_INLINE bool prefers_outer_products(const LoneBlock<V>&) {
  return true;
}

template <class V>
OMF_INLINE void subtract_outer(const LoneBlock<V> a, const LoneBlock<V> column,
                               const LoneBlock<V> row) {
  if (a.down != 1 || column.down != 1) return detail::subtract_by_entries(a, column, row);
  detail::update_columns(a, [&](const V& x, int32_t i, int32_t j) {
    return fma(-V::load(column.place(i).entry), row(0, j), x);
  });
}

template <class V>
OMF_INLINE void subtract_product(const LoneBlock<V> c, const LoneBlock<V> a, const LoneBlock<V> b) {
  for (int32_t k = 0; k < a.columns; ++k) subtract_outer(c, a.column(k), b.row(k));
}

template <class V>
OMF_INLINE void divide(const LoneBlock<V> a, const V& value) {
  const auto divided = [&](const V& x, int32_t, int32_t) { return x / value; };
  a.down == 1 && a.rows > 1 ? detail::update_columns(a, divided) : detail::update(a, divided);
}

template <class V>
OMF_INLINE V largest(const LoneBlock<V> a) {
  if (a.down != 1) return detail::largest_by_entries(a);
  V of_lanes(0), of_all(0);
  detail::down_columns(a, [&](int32_t i, const auto& mask) {
    for (int32_t j = 0; j < a.columns; ++j) {
      of_lanes = max(of_lanes, select(mask, abs(V::load(a.place(i, j).entry)), V(0)));
    }
  });
  for (int lane = 0; lane < V::kSize; ++lane) of_all = max(of_all, V(of_lanes.registers[0][lane]));
  return of_all;
}

template <class V>
OMF_INLINE void swap_rows(const LoneBlock<V> a, int32_t k, const V& other, int32_t first) {
  const auto row = other.registers[0][0];
  if (!(row >= first && row < a.rows)) return;
  for (int32_t j = 0; j < a.columns; ++j)
    std::swap(*a.place(k, j).entry, *a.place(int32_t(row), j).entry);
}

template <class V>
class LoneGroup {
  using T = typename V::Scalar;

 public:
  using Value = V;
  using Matrix = LoneBlock<V>;

  // Columns are padded to whole registers, which at most doubles them, and a register may reach
  // past either end of a block.
  static int32_t room_for(const Task& task) { return 2 * entries_in_lanes(task) + 32 * V::kSize; }

  LoneGroup(const CpuTask& task, int64_t index, T* room)
      : task_(task),
        index_(index),
        next_(room + V::kSize),
        end_(room + room_for(task.task) - V::kSize) {}

  LoneGroup& of_any_order() { return *this; }
  const Task& task() const { return task_.task; }
  bool has(int input) const { return task().inputs[input].rows > 0; }
  bool wants(int output) const { return task().outputs[output].rows > 0; }
  int32_t setting(int slot) const { return task().settings[slot]; }
  OMF_INLINE V splat(T value) const { return value; }
  OMF_INLINE bool any(const typename V::Mask& mask) const { return any_lane(mask); }

  Matrix block(int32_t rows, int32_t columns) {
    const auto padded = [](int32_t size) { return (size + V::kSize - 1) / V::kSize * V::kSize; };
    const int32_t across = 2 * rows > V::kSize ? padded(rows) : rows,
                  size = padded(across * columns);
    if (size > end_ - next_) throw std::logic_error("a solver outgrew its task's needs");
    return {{std::exchange(next_, next_ + size)}, rows, columns, 1, across};
  }

  Matrix read(int input) {
    const Matrix a = block(task().inputs[input].rows, task().inputs[input].columns);
    read_into(input, a);
    return a;
  }

  void read_into(int input, const Matrix a) const {
    const bool holds_integers = task().inputs[input].type == Element::kInt32;
    holds_integers ? move(strided(a), task_.input<int32_t>(input, index_))
                   : move(strided(a), task_.input<T>(input, index_));
  }

  void write(int output, const Matrix a) const {
    if (!task_.outputs[output]) return;
    const bool holds_integers = task().outputs[output].type == Element::kInt32;
    holds_integers ? move(task_.output<int32_t>(output, index_), strided(a))
                   : move(task_.output<T>(output, index_), strided(a));
  }

 private:
  static Strided<T> strided(const Matrix a) {
    return {a.first.entry, a.rows, a.columns, a.down, a.across};
  }

  template <class To, class From>
  __attribute__((noinline)) static void move(const Strided<To> to, const Strided<From> from) {
    for (int32_t j = 0; j < to.columns; ++j) {
      if (to.down == 1 && from.down == 1) {
        std::copy_n(&from(0, j), to.rows, &to(0, j));
        continue;
      }
#pragma GCC unroll 4
      for (int32_t i = 0; i < to.rows; ++i) to(i, j) = To(from(i, j));
    }
  }

  const CpuTask& task_;
  const int64_t index_;
  T *next_, *const end_;
};

template <class Solver, class T>
void solve_alone(const CpuTask& task, int64_t index) {
  using Group = LoneGroup<SolverLanes<T>>;
  constexpr int32_t kOnStack = (48 << 10) / sizeof(T);
  alignas(64) T on_stack[kOnStack];
  const int32_t size = Group::room_for(task.task);
  const Workspace<T> on_heap = size > kOnStack ? Workspace<T>(size) : Workspace<T>();
  Group group(task, index, size > kOnStack ? on_heap.get() : on_stack);
  Solver::solve(group);
}

}  // namespace omf::matrix
