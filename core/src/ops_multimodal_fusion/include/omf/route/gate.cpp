// A gate stands before one of our Python kernels, and serves the ordinary CPU calls itself.
//
// It is part of the library of unboxed.h, and the same for every plugin. _host/gates.py makes
// gates, and without them the Python kernels give the same results.
#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>
#include <ATen/record_function.h>

#include <atomic>
#include <cstring>
#include <optional>

#include "omf/route/slopes.h"
#include "omf/route/unboxed.h"

namespace omf::engine::unboxed {

// The test kit clears it, to send CPU tensors the way of other devices.
extern "C" {
__attribute__((visibility("default"))) bool omf_kernel_gates_are_open = true;
}

namespace {

using Key = c10::DispatchKey;
using Arguments = c10::ArrayRef<c10::IValue>;

bool is_half(at::ScalarType type) { return type == at::kHalf || type == at::kBFloat16; }
bool is_float(at::ScalarType type) { return is_wide(type) || is_half(type); }

// Whether no tracer, transform, subclass or lazy view lies between autograd and the CPU's kernel.
bool is_direct(c10::DispatchKeySet keys) {
  return (keys & c10::after_autograd_keyset).highestPriorityTypeId() == Key::CPU;
}

template <class Test>
bool any_tensor(Arguments arguments, Test test) {
  return std::ranges::any_of(arguments, [&](const c10::IValue& x) {
    return x.isTensor() && x.toTensor().defined() && test(x.toTensor());
  });
}

bool wants_gradient(Arguments arguments) {
  return any_tensor(arguments, [](const at::Tensor& x) { return x.requires_grad(); }) &&
         c10::GradMode::is_enabled();
}

bool has_tangent(Arguments arguments) {
  return any_tensor(arguments, [](const at::Tensor& x) { return x._fw_grad(0).defined(); });
}

// The common cases of `with_tensors` in _override/scalar_forms.py. False if this is none of them.
bool make_tensor_of_number(Stack& pair) {
  const bool is_first = !pair[0].isTensor();
  const at::Tensor& tensor = pair[is_first].toTensor();
  c10::IValue& number = pair[!is_first];
  at::ScalarType type = tensor.scalar_type();
  if (at::isIntegralType(type, true)) {
    type = c10::get_default_dtype_as_scalartype();
  } else if (is_half(type) && tensor.dim() > 0) {
    type = at::kFloat;
  }
  if (!is_wide(type) || !(number.isDouble() || number.isInt())) return false;
  const double value = number.toScalar().toDouble();
  at::Tensor made = at::detail::empty_cpu({}, type);
  if (type == at::kFloat) {
    *made.mutable_data_ptr<float>() = value;
  } else {
    *made.mutable_data_ptr<double>() = value;
  }
  number = std::move(made);
  return true;
}

// Such a kernel gives a list, which is empty if it refuses.
bool is_solver(const c10::OperatorHandle& kernel) {
  return kernel.schema().returns()[0].type()->kind() == c10::TypeKind::ListType;
}

// The results of a kernel in `_omf`, or none if it refuses or raises. Python's error says more.
Stack run(const c10::OperatorHandle& kernel, Stack stack) try {
  kernel.callBoxed(stack);
  if (is_solver(kernel)) return stack[0].toListRef().vec();
  return stack;
} catch (const std::exception&) {
  return {};
}

class Gate : public c10::OperatorKernel {
 public:
  Gate(const char* name, Key key)
      : op_(operator_named(name)), key_(key), before_(op_.getComputedKernelForDispatchKey(key)) {}

  void on() {
    python_.emplace(op_.getComputedKernelForDispatchKey(key_));
    const std::string space(*op_.operator_name().getNamespace());
    registration_.emplace(torch::Library::IMPL, space, key_, __FILE__, __LINE__)
        .impl(c10::toString(op_.operator_name()).c_str(),
              torch::CppFunction::makeFromBoxedFunctor(std::unique_ptr<Gate>(this)));
  }

  // The dispatcher owns the gate, and may free it here.
  void off() {
    is_on_ = false;
    std::exchange(registration_, std::nullopt);
  }

  void operator()(const c10::OperatorHandle&, c10::DispatchKeySet keys, Stack* stack) {
    const Arguments arguments = torch::jit::last(*stack, op_.schema().arguments().size());
    if (!is_on_ || !is_ours(arguments)) return before_.callBoxed(op_, keys, stack);
    Stack results = is_direct(keys) ? attempt(arguments) : Stack();
    if (results.empty()) return python_->callBoxed(op_, keys, stack);
    torch::jit::drop(*stack, arguments.size());
    for (c10::IValue& x : results) stack->push_back(std::move(x));
  }

 protected:
  // If not, the call goes to the kernel that was there when the gate was made.
  virtual bool is_ours(Arguments) const { return true; }
  // The results, or none to leave the call to Python.
  virtual Stack attempt(Arguments) const = 0;

  static Stack record(const c10::OperatorHandle& op, Arguments tensors, const Slopes& slopes) {
    c10::SmallVector<at::Tensor, 4> inputs;
    for (const c10::IValue& x : tensors) inputs.push_back(x.toTensor());
    Stack results;
    at::Tensor first = BySlopes::apply(at::TensorList(inputs), op, slopes, &results);
    results[0] = std::move(first);
    return results;
  }

  const c10::OperatorHandle op_;
  const Key key_;

 private:
  c10::SafeKernelFunction before_;
  std::optional<c10::SafeKernelFunction> python_;
  std::atomic<bool> is_on_ = true;  // a call may outlast the override, and `python_` does not
  std::optional<torch::Library> registration_;
};

// For one of our declared operators: tensors of one type go straight to its kernel.
class KernelGate : public Gate {
 public:
  KernelGate(const char* name, Key key, const char* kernel, c10::ArrayRef<double> fixed,
             bool takes_integers, Slopes slopes)
      : Gate(name, key),
        kernel_(operator_named(kernel)),
        takes_integers_(takes_integers),
        slopes_(std::move(slopes)) {
    const auto& parameters = kernel_.schema().arguments();
    for (size_t i = 0; i < fixed.size(); ++i) {
      const auto kind = parameters[parameters.size() - fixed.size() + i].type()->kind();
      fixed_.push_back(kind == c10::TypeKind::IntType ? c10::IValue(int64_t(fixed[i])) : fixed[i]);
    }
  }

 private:
  Stack attempt(Arguments arguments) const override {
    const at::ScalarType type = arguments[0].toTensor().scalar_type();
    const auto differs = [&](const at::Tensor& x) { return x.scalar_type() != type; };
    const bool is_served =
        is_float(type) || (takes_integers_ && (type == at::kInt || type == at::kLong));
    if (!omf_kernel_gates_are_open || !is_served || any_tensor(arguments, differs)) return {};
    if (key_ == Key::AutogradCPU) {
      if (has_tangent(arguments)) return {};
      if (wants_gradient(arguments)) {
        return slopes_.can_record(arguments[0]) ? record(op_, arguments, slopes_) : Stack();
      }
    }
    // A profile would show a solver that then refused, so there Python asks first.
    if (is_solver(kernel_) && at::hasCallbacks()) return {};
    Stack stack(arguments.begin(), arguments.end());
    if (takes_integers_ && !split_scalars(stack, is_float(type))) return {};
    stack.insert(stack.end(), fixed_.begin(), fixed_.end());
    return run(kernel_, std::move(stack));
  }

  // The stable ABI has no Scalar, so each goes as a float and as an integer.
  bool split_scalars(Stack& stack, bool for_floats) const {
    const auto& parameters = op_.schema().arguments();
    for (size_t i = parameters.size(); i-- > 0;) {
      if (parameters[i].type()->kind() != c10::TypeKind::NumberType) continue;
      if (!stack[i].isInt() && !(for_floats && stack[i].isDouble())) return false;
      const c10::Scalar given = stack[i].toScalar();
      stack[i] = given.toDouble();
      stack.emplace(stack.begin() + i + 1, for_floats ? 0 : given.toLong());
    }
    return true;
  }

  const c10::OperatorHandle kernel_;
  const bool takes_integers_;
  const Slopes slopes_;
  Stack fixed_;
};

// For a composite of torch's that keeps only the first result of a routed operator. Unless a
// derivative is wanted, our kernel for that result alone spares the others.
class FirstResultGate : public Gate {
 public:
  FirstResultGate(const char* name, Key key, const char* kernel, int max_order)
      : Gate(name, key), kernel_(operator_named(kernel)), max_order_(max_order) {}

 private:
  Stack attempt(Arguments arguments) const override {
    const at::Tensor& a = arguments[0].toTensor();
    if (paused || !holds_squares(a, max_order_)) return {};
    if (wants_gradient(arguments) || has_tangent(arguments)) return {};
    Stack results = run(kernel_, arguments.vec());
    const char* const aten = op_.operator_name().name.c_str() + std::strlen("aten::");
    if (!results.empty()) count(aten, nullptr, a);
    return results;
  }

  const c10::OperatorHandle kernel_;
  const int max_order_;
};

// For a route with a derivative of ours. The calls that need none go to torch's autograd kernel.
class DerivativeGate : public Gate {
 public:
  DerivativeGate(const char* name, const char* functional, bool only_halves, Slopes slopes)
      : Gate(name, Key::AutogradCPU),
        functional_(operator_named(functional)),
        only_halves_(only_halves),
        slopes_(std::move(slopes)) {}

 private:
  bool is_ours(Arguments arguments) const override {
    if (only_halves_ && !is_half(arguments[0].toTensor().scalar_type())) return false;
    return wants_gradient(arguments) || has_tangent(arguments);
  }

  Stack attempt(Arguments arguments) const override {
    if (paused || !slopes_.can_record(arguments[0]) || has_tangent(arguments)) return {};
    const auto is_other = [](const at::Tensor& x) { return !is_float(x.scalar_type()); };
    if (any_tensor(arguments, is_other)) return {};
    if (op_ == functional_) return record(op_, arguments, slopes_);
    Stack pair = arguments.vec();
    return make_tensor_of_number(pair) ? record(functional_, pair, slopes_) : Stack();
  }

  const c10::OperatorHandle functional_;
  const bool only_halves_;
  const Slopes slopes_;
};

// For an overload that takes a number for one of two tensors, which the stable ABI cannot pass.
class NumberGate : public Gate {
 public:
  NumberGate(const char* name, const char* plain)
      : Gate(name, Key::CPU), plain_(operator_named(plain)) {}

 private:
  Stack attempt(Arguments arguments) const override {
    Stack stack = arguments.vec();
    if (!make_tensor_of_number(stack)) return {};
    plain_.callBoxed(stack);
    return stack;
  }

  const c10::OperatorHandle plain_;
};

// `names` ends in null.
Slopes slopes_of(const char* const* names, int max_order, const char* for_tracers,
                 bool saves_result) {
  Slopes slopes{c10::List<std::string>(), max_order, {}, saves_result};
  if (for_tracers) slopes.for_tracers = for_tracers;
  for (; *names; ++names) slopes.operators.push_back(*names);
  return slopes;
}

Key key_of(bool on_autograd) { return on_autograd ? Key::AutogradCPU : Key::CPU; }

}  // namespace

#define OMF_GATE_API extern "C" __attribute__((visibility("default")))

OMF_GATE_API Gate* omf_kernel_gate(const char* name, bool on_autograd, const char* kernel,
                                   const double* fixed, int fixed_count, bool takes_integers,
                                   const char* const* slopes, int max_order) {
  return new KernelGate(name, key_of(on_autograd), kernel, {fixed, size_t(fixed_count)},
                        takes_integers, slopes_of(slopes, max_order, nullptr, false));
}

OMF_GATE_API Gate* omf_first_result_gate(const char* name, bool on_autograd, const char* kernel,
                                         int max_order) {
  return new FirstResultGate(name, key_of(on_autograd), kernel, max_order);
}

OMF_GATE_API Gate* omf_derivative_gate(const char* name, const char* functional, bool only_halves,
                                       const char* const* slopes, int max_order,
                                       const char* for_tracers, bool saves_result) {
  return new DerivativeGate(name, functional, only_halves,
                            slopes_of(slopes, max_order, for_tracers, saves_result));
}

OMF_GATE_API Gate* omf_number_gate(const char* name, const char* plain) {
  return new NumberGate(name, plain);
}

OMF_GATE_API void omf_gate_on(Gate* gate) { gate->on(); }
OMF_GATE_API void omf_gate_off(Gate* gate) { gate->off(); }

}  // namespace omf::engine::unboxed
