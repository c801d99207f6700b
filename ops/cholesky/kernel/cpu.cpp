#include "omf/matrix/cpu_group.h"

#include "kernel/solver.h"

void omf::matrix::solve_on_cpu(const CpuTask& task, int64_t begin, int64_t end) {
  solve_batch<cholesky::Solver, 3>(task, begin, end);
}
