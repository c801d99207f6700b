// Registers a plugin's declared kernels for CPU tensors, with the schemas of declaration.py.
#include "omf/elementwise/cpu_binding.h"

#include <optional>

#include "omf/elementwise/cpu_route.h"

#include "declared/signatures.h"

namespace omf::engine {
namespace {

using torch::stable::Tensor;
using torch::stable::detail::from;
using torch::stable::detail::to;

void call_boxed(int index, bool has_out, StableIValue* stack) {
  const Signature& signature = kSignatures[index];
  const StableIValue* next = stack;
  std::optional<Tensor> held[kMaxOperands], out;
  for (int i = 0; i < signature.inputs; ++i) held[i] = to<Tensor>(*next++);
  Scalar scalars[kMaxScalars];
  for (int i = 0; i < signature.scalars; ++i) {
    const bool is_integer = signature.parameters[i].is_integer;
    scalars[i].real = is_integer ? 0 : to<double>(*next++);
    scalars[i].integer = is_integer || signature.takes_integers ? to<int64_t>(*next++) : 0;
  }
  if (signature.takes_factor) held[signature.inputs] = to<std::optional<Tensor>>(*next++);
  if (has_out) out = to<Tensor>(*next);

  const Tensor* operands[kMaxOperands];
  size_t count = 0;
  for (; count < kMaxOperands && held[count]; ++count) operands[count] = &*held[count];
  const Tensor result =
      call_on_cpu(signature, kCpuKernels[index], {operands, count}, scalars, out ? &*out : nullptr);
  if (!has_out) stack[0] = from(result);
}

template <int kIndex, bool kHasOut>
void boxed(StableIValue* stack, uint64_t, uint64_t) {
  call_boxed(kIndex, kHasOut, stack);
}

template <int kIndex>
const char* route(RouteCall& call) {
  static const std::string event = std::string("_omf::") + kSignatures[kIndex].name;
  return route_elementwise(kSignatures[kIndex], kCpuKernels[kIndex], event.c_str(), call);
}

template <int kIndex = 0, class Library>
void register_from(Library& library) {
  const std::string name = kSignatures[kIndex].name;
  library.impl(name.c_str(), boxed<kIndex, false>);
  library.impl((name + ".out").c_str(), boxed<kIndex, true>);
  constexpr bool kOfTwoTensors = kSignatures[kIndex].inputs == 2 && !kSignatures[kIndex].scalars;
  offer_route(name, route<kIndex>, kOfTwoTensors ? decline_elementwise : nullptr);
  if constexpr (kIndex + 1 < std::size(kSignatures)) register_from<kIndex + 1>(library);
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(_omf, CPU, library) { register_from(library); }

}  // namespace omf::engine
