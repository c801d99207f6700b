// A plugin's declared formulas, on lanes that record. The tracer and the kernel libraries link one
// and the same object, so both see the same recording.
#define OMF_INLINE inline

#include <typeinfo>
#include <utility>

#include "omf/elementwise/npu_record.h"
#include "omf/trace/lanes.h"

#include "omf/functions.h"

#include "declared/formulas.h"

namespace omf::engine {
namespace {

// The `run` of start.h.
template <int kInputs, class T>
struct RecordingRun {
  using Scalar = T;
  using Lanes = npu::Recorded<T>;
  static constexpr bool kOnTile = true;
  int checks;
  trace::Recording recording{};

  template <class Formula, class... Scalars>
  void operator()(const Formula& formula, Scalars... scalars) {
    const auto compute = [&]<int... kIndex>(std::integer_sequence<int, kIndex...>) {
      const Lanes inputs[] = {Lanes::input(kIndex)...};
      Lanes(formula(inputs[kIndex]..., scalars...)).output(0);
    };
    recording = trace::Recorder::explore(typeid(Formula).name(), checks, [&] {
      compute(std::make_integer_sequence<int, kInputs>{});
    });
    recording.shape = trace::mixed(recording.shape, std::is_integral_v<T>);
  }
};

template <class Kernel, class T>
trace::Recording record_in(const Scalar* scalars, int checks) {
  RecordingRun<Kernel::kInputs, T> run{checks};
  Kernel::start(run, scalars);
  if (!run.recording.formula) throw trace::Untraceable("its choose() runs no formula");
  return std::move(run.recording);
}

template <class Kernel>
trace::Recording record_kernel(bool on_integers, const Scalar* scalars, int checks) {
  if constexpr (Kernel::kIntegers) {
    if (on_integers) return record_in<Kernel, int32_t>(scalars, checks);
  }
  return record_in<Kernel, float>(scalars, checks);
}

template <class... Kernels>
auto recorder_of(int kernel, KernelList<Kernels...>) {
  using Record = trace::Recording(bool, const Scalar*, int);
  Record* const kTable[] = {record_kernel<Kernels>...};
  return kTable[kernel];
}

}  // namespace

trace::Recording record(int kernel, bool on_integers, const Scalar* scalars, int checks) {
  return recorder_of(kernel, DeclaredKernels{})(on_integers, scalars, checks);
}

}  // namespace omf::engine
