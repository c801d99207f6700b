// Runs at build time. Each line of input is a kernel's index, whether its lanes are integers, and
// each of its scalars as an integer and as a real.
#include "omf/elementwise/npu_record.h"
#include "omf/trace/print.h"

int main() {
  using namespace omf;
  for (int kernel, on_integers; std::scanf("%d %d", &kernel, &on_integers) == 2;) {
    engine::Scalar scalars[engine::kMaxScalars];
    for (engine::Scalar& scalar : scalars) {
      if (std::scanf("%" SCNd64 " %la", &scalar.integer, &scalar.real) != 2) return 1;
    }
    trace::answer([&] { return engine::record(kernel, on_integers, scalars, trace::kChecks); });
  }
}
