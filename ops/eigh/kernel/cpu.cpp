#include "omf/matrix/cpu_group.h"

#include "kernel/cpu_gradient.h"
#include "kernel/cpu_rows.h"
#include "kernel/solver.h"

void omf::matrix::solve_on_cpu(const CpuTask& task, int64_t begin, int64_t end) {
  if (task.task.options == eigh::kDifferentiate)
    return solve_batch<eigh::Gradient>(task, begin, end);
  solve_batch<eigh::Solver, 3>(task, begin, end);
}
