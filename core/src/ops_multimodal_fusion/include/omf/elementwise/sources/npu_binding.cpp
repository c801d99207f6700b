// Registers declared kernels for NPU tensors, with the schemas of declaration.py. It learns them
// from the kernel library, so this file is the same for every plugin.
#include "omf/elementwise/npu_binding.h"

namespace omf::engine {
namespace {

class Boxed : public c10::OperatorKernel {
 public:
  Boxed(const NpuKernel& kernel, bool has_out) : kernel_(kernel), has_out_(has_out) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet, torch::jit::Stack* stack) {
    const Signature& signature = kernel_.signature;
    const auto first = stack->end() - std::ssize(op.schema().arguments());
    auto next = first;
    c10::SmallVector<at::Tensor, kMaxOperands> operands;
    for (int i = 0; i < signature.inputs; ++i) operands.push_back(next++->toTensor());
    Scalar scalars[kMaxScalars] = {};
    for (int i = 0; i < signature.scalars; ++i) {
      const bool is_integer = signature.parameters[i].is_integer;
      if (!is_integer) scalars[i].real = next++->toDouble();
      if (is_integer || signature.takes_integers) scalars[i].integer = next++->toInt();
    }
    if (signature.takes_factor && !next++->isNone()) operands.push_back(next[-1].toTensor());
    at::Tensor result =
        call_on_npu(kernel_, operands, scalars, has_out_ ? next->toTensor() : at::Tensor());
    stack->erase(first, stack->end());
    if (!has_out_) stack->push_back(std::move(result));
  }

 private:
  const NpuKernel& kernel_;
  bool has_out_;
};

}  // namespace
}  // namespace omf::engine

// `find` is the omf_kernel of the library for the chip that is present. Call this once.
extern "C" __attribute__((visibility("default"))) void omf_register(
    omf::engine::FindNpuKernel* find) {
  static torch::Library library(torch::Library::IMPL, "_omf", c10::DispatchKey::PrivateUse1,
                                __FILE__, __LINE__);
  for (int index = 0; const omf::engine::NpuKernel* kernel = find(index); ++index) {
    for (const bool has_out : {false, true}) {
      const std::string name = kernel->signature.name + std::string(has_out ? ".out" : "");
      library.impl(name.c_str(), torch::CppFunction::makeFromBoxedFunctor(
                                     std::make_unique<omf::engine::Boxed>(*kernel, has_out)));
    }
  }
}
