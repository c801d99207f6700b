// Runs at build time. Each line of input is a solver's place, whether to record its rare steps too,
// its settings, and the rows and columns of every input and output.
#pragma once

#define OMF_INLINE inline

#include "omf/trace/group.h"
#include "omf/trace/print.h"

#include "omf/functions.h"

namespace omf::matrix {

template <class... Solvers>
int answer_requests() {
  Task task{};
  task.on_npu = true;
  const auto scan = [](Operand& x) {
    const bool is_read = std::scanf("%d %d", &x.rows, &x.columns) == 2;
    x = {x.rows, x.columns, x.columns, 1, Element::kFloat32};
    return is_read;
  };
  for (int is_whole; std::scanf("%d %d", &task.solver, &is_whole) == 2;) {
    bool is_read = true;
    for (int32_t& setting : task.settings) is_read &= std::scanf("%d", &setting) == 1;
    for (Operand& x : task.inputs) is_read &= scan(x);
    for (Operand& x : task.outputs) is_read &= scan(x);
    if (!is_read) return 1;
    const auto answer = [&]<class Solver>(Tag<Solver> tag) {
      if (place_of(tag) != task.solver) return;
      trace::answer([&] { return record<Solver>(task, is_whole, trace::kChecks); });
    };
    (answer(Tag<Solvers>()), ...);
  }
  return 0;
}

}  // namespace omf::matrix
