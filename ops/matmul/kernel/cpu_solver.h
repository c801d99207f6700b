// Cuts a batch of products into runs, and picks the method for each.
//
// Every method sums an entry from 0 in the order of k. So neither the method nor the layout changes
// a bit, and an entry may be computed twice.
#pragma once

#include "declared/names.h"
#include "kernel/cpu_by_permuting.h"
#include "kernel/cpu_by_rows.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_matmul {

// A vector C is a row if its other factor then has dense rows, and is otherwise a column.
template <class T>
bool is_better_turned(const Run<T>& run) {
  return run.n == 1 ? run.m > 1 && run.a.down == 1 : run.m == 1 && run.b.across != 1;
}

template <class T>
void multiply(Run<T> run) {
#if defined(__AVX512F__)
  run = run.after(multiply_by_permuting(run));
#endif
  if (run.count > 0) multiply_by_rows(is_better_turned(run) ? run.turned() : run);
}

template <class T>
void multiply_batch(const matrix::CpuTask& task, int64_t begin, int64_t end) {
  const matrix::BatchWalk &of_a = task.input_walks[in::kA], &of_b = task.input_walks[in::kB];
  for (int64_t count; begin < end; begin += count) {
    count = std::min({end - begin, of_a.run_from(begin), of_b.run_from(begin)});
    const auto a = task.input<T>(in::kA, begin), b = task.input<T>(in::kB, begin);
    multiply<T>({count,
                 a.rows,
                 a.columns,
                 b.columns,
                 {a.data, a.down, a.across, of_a.step()},
                 {b.data, b.down, b.across, of_b.step()},
                 task.output<T>(out::kProduct, begin).data});
  }
}

inline void solve_batch(matrix::Tag<Product>, matrix::Orders<>, const matrix::CpuTask& task,
                        int64_t begin, int64_t end) {
  const bool is_single = task.task.inputs[in::kA].type == Element::kFloat32;
  is_single ? multiply_batch<float>(task, begin, end) : multiply_batch<double>(task, begin, end);
}

}  // namespace omf::op_matmul
