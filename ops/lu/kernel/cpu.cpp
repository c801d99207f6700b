#include "omf/cpu/math.h"
#include "omf/linalg/cpu_group.h"

#include "kernel/solver.h"

void omf::linalg::solve_on_cpu(const CpuTask& task, int64_t begin, int64_t end) {
  solve_batch<lu::Solver, 2, 3>(task, begin, end);
}
