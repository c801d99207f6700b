// A plugin's declared kernels for one instruction set.
#include "omf/elementwise/cpu_loop.h"
#include "omf/elementwise/cpu_walk.h"

#include "omf/functions.h"

#include "declared/formulas.h"

namespace omf::engine {
namespace {

template <class Kernel>
void run_on_cpu(const Work& work, int64_t begin, int64_t end) {
  walk(loop_of<Kernel>, work, begin, end);
}

template <class List>
struct Table;
template <class... Kernels>
struct Table<KernelList<Kernels...>> {
  static constexpr CpuKernel* kEntries[] = {run_on_cpu<Kernels>...};
};

}  // namespace

CpuKernel* const* const kCpuKernels = Table<DeclaredKernels>::kEntries;

}  // namespace omf::engine
