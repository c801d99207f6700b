// Stands before the Python kernel that records a route's own derivative, and lets the calls that
// need none go straight to torch's autograd kernel. It is part of the library of unboxed.h.
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <atomic>
#include <optional>

#include "omf/route/unboxed.h"

namespace omf::engine::unboxed {
namespace {

constexpr c10::DispatchKey kKey = c10::DispatchKey::AutogradCPU;

// As torch's own kernel decides it.
bool wants_derivative(const c10::IValue& argument) {
  if (!argument.isTensor()) return false;
  const at::Tensor& x = argument.toTensor();
  return x.defined() &&
         ((c10::GradMode::is_enabled() && x.requires_grad()) || x._fw_grad(0).defined());
}

struct Gate : c10::OperatorKernel {
  c10::OperatorHandle op;
  c10::SafeKernelFunction torchs;
  std::optional<c10::SafeKernelFunction> ours;
  std::atomic<bool> is_on = true;  // a call may outlast the override, and `ours` does not
  std::optional<torch::Library> registration;

  explicit Gate(const c10::OperatorHandle& handle)
      : op(handle), torchs(op.getComputedKernelForDispatchKey(kKey)) {}

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const auto arguments = torch::jit::last(*stack, op.schema().arguments().size());
    const bool is_ours = std::ranges::any_of(arguments, wants_derivative) && is_on;
    (is_ours ? *ours : torchs).callBoxed(op, keys, stack);
  }
};

}  // namespace

#define OMF_GATE_API extern "C" __attribute__((visibility("default")))

// Before the Python kernel is registered. The gate must then be turned on, and later off.
OMF_GATE_API void* omf_gate_new(const char* name, const char* overload) {
  return new Gate(c10::Dispatcher::singleton().findSchemaOrThrow(name, overload));
}

OMF_GATE_API void omf_gate_on(void* handle) {
  Gate& gate = *static_cast<Gate*>(handle);
  gate.ours.emplace(gate.op.getComputedKernelForDispatchKey(kKey));
  gate.registration.emplace(torch::Library::IMPL, "aten", kKey, __FILE__, __LINE__)
      .impl(c10::toString(gate.op.operator_name()).c_str(),
            torch::CppFunction::makeFromBoxedFunctor(std::unique_ptr<Gate>(&gate)));
}

// The dispatcher owns the gate, and may free it here.
OMF_GATE_API void omf_gate_off(void* handle) {
  Gate& gate = *static_cast<Gate*>(handle);
  gate.is_on = false;
  std::exchange(gate.registration, std::nullopt);
}

}  // namespace omf::engine::unboxed
