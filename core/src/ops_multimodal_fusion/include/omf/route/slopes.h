// Records, in C++, a derivative that is one operator for each input. Part of gate.cpp.
#pragma once

#include <ATen/SavedTensorHooks.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/autograd/custom_function.h>

namespace omf::engine::unboxed {

using torch::jit::Stack;

inline bool is_wide(at::ScalarType type) { return type == at::kFloat || type == at::kDouble; }

inline bool holds_squares(const at::Tensor& a, int64_t max_order) {
  return is_wide(a.scalar_type()) && a.dim() > 1 && a.numel() > 0 && a.size(-2) == a.size(-1) &&
         a.size(-1) <= max_order;
}

inline c10::OperatorHandle operator_named(const std::string& name) {
  const size_t dot = std::min(name.find('.'), name.size());
  const char* const overload = name.c_str() + std::min(dot + 1, name.size());
  return c10::Dispatcher::singleton().findSchemaOrThrow(name.substr(0, dot).c_str(), overload);
}

// Text alone, so that compiled autograd can key its cache on it.
struct Slopes {
  // Each takes the inputs and a gradient. That of one number for each matrix takes the matrix
  // alone.
  c10::List<std::string> operators;
  int64_t max_order;        // of such a matrix, or 0 for an elementwise function
  c10::IValue for_tracers;  // a route's operator that gives torch's gradients, or None
  bool saves_result;

  // With hooks, the order of the saved tensors and the kind of node matter, which Python sees to.
  bool can_record(const c10::IValue& first) const {
    if (operators.empty() || at::SavedTensorDefaultHooks::get_hooks()) return false;
    return !max_order || holds_squares(first.toTensor(), max_order);
  }
};

struct BySlopes : torch::autograd::Function<BySlopes> {
  using Context = torch::autograd::AutogradContext;
  using Tensors = torch::autograd::variable_list;
  static constexpr bool is_traceable = true;

  // Only the first result is differentiable. `stack` gets the others, since compiled autograd
  // refuses a node that marks any as not so.
  static at::Tensor forward(Context* context, at::TensorList inputs, const c10::OperatorHandle& op,
                            const Slopes& slopes, Stack* stack) {
    stack->assign(inputs.begin(), inputs.end());
    {
      const at::AutoDispatchBelowADInplaceOrView guard;
      op.redispatchBoxed(c10::DispatchKeySet(c10::DispatchKey::CPU), stack);
    }
    at::Tensor result = std::move(stack->front()).toTensor();
    Tensors saved = inputs.vec();
    if (slopes.saves_result) saved.push_back(result);
    context->save_for_backward(std::move(saved));
    context->set_materialize_grads(false);
    context->saved_data["slopes"] = slopes.operators;
    if (!slopes.for_tracers.isNone()) context->saved_data["for tracers"] = slopes.for_tracers;
    return result;
  }

  static Tensors backward(Context* context, const Tensors& gradients) {
    const auto slopes = context->saved_data["slopes"].toListRef();
    Tensors found(slopes.size() + 3);  // one for each argument of forward
    if (!gradients[0].defined()) return found;
    const at::Tensor gradient = gradients[0].is_sparse() ? gradients[0].to_dense() : gradients[0];
    Tensors inputs = context->get_saved_variables();
    inputs.resize(slopes.size());
    const c10::IValue torchs = torchs_gradients(context, inputs, gradient);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!context->needs_input_grad(i)) continue;
      if (!torchs.isNone()) {
        found[i] = torchs.toTensorList()[i];
        continue;
      }
      found[i] = times_slope(operator_named(slopes[i].toStringRef()), inputs, gradient);
      // torch sums in the order of memory, so the inputs' layout would show in the last bits.
      if (found[i].sym_sizes() != inputs[i].sym_sizes()) found[i] = found[i].contiguous();
    }
    return found;
  }

 private:
  static at::Tensor times_slope(const c10::OperatorHandle& slope, const Tensors& inputs,
                                const at::Tensor& gradient) {
    const bool takes_gradient = slope.schema().arguments().size() > inputs.size();
    Stack stack(inputs.begin(), inputs.end());
    if (takes_gradient) stack.emplace_back(gradient);
    slope.callBoxed(stack);
    at::Tensor found = std::move(stack[0]).toTensor();
    return takes_gradient ? found : gradient.unsqueeze(-1).unsqueeze(-1).mul(found);
  }

  // None, unless a graph is being recorded that must hold torch's operators alone.
  static c10::IValue torchs_gradients(Context* context, const Tensors& inputs,
                                      const at::Tensor& gradient) {
    using Key = c10::DispatchKey;
    constexpr c10::DispatchKeySet kTracers({Key::Tracer, Key::Python, Key::PreDispatch});
    if (!c10::impl::tls_local_dispatch_key_set().included_.has_any(kTracers)) return {};
    const auto name = context->saved_data.find("for tracers");
    if (name == context->saved_data.end()) return {};
    Stack stack{inputs, gradient};
    operator_named(name->second.toStringRef()).callBoxedForDispatchKey(Key::CPU, stack);
    return stack[0];
  }
};

}  // namespace omf::engine::unboxed
