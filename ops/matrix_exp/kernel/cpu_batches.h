// Which lanes a batch gets. Products have enough to do at once in one register, so the engine's
// code for two would only lengthen the build.
#pragma once

#include "kernel/cpu_numbers.h"
#include "kernel/cpu_precision.h"
#include "kernel/solver.h"

namespace omf::op_matrix_exp {

template <class Solver, class T, int... kOrders>
void solve_in_one_register(const matrix::CpuTask& task, int64_t begin, int64_t end) {
  using matrix::solve_in_lanes;
  using Few = matrix::SolverLanes<T>;
  using Many = std::conditional_t<std::is_same_v<Solver, SecondDerivative>, Few, Lanes<T, 1>>;
  const int32_t n = task.task.inputs[in::kA].rows;
  if (std::is_same_v<Solver, Exponential> && n == 1)
    return exponentiate_numbers<T>(task, begin, end);
  if (end - begin <= Few::kSize) return solve_in_lanes<Solver, Few>(task, begin, end);
  if (((n == kOrders && (solve_in_lanes<Solver, Many, kOrders>(task, begin, end), true)) || ...)) {
    return;
  }
  solve_in_lanes<Solver, Many>(task, begin, end);
}

template <class Solver, int... kOrders>
  requires std::is_class_v<Solver>  // so that it is preferred to the engine's
void solve_batch(matrix::Tag<Solver>, matrix::Orders<kOrders...>, const matrix::CpuTask& task,
                 int64_t begin, int64_t end) {
  if (task.task.inputs[in::kA].type == Element::kFloat32) {
    solve_in_one_register<Solver, float, kOrders...>(task, begin, end);
  } else {
    solve_in_one_register<Solver, double>(task, begin, end);
  }
}

}  // namespace omf::op_matrix_exp
