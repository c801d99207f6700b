// The NPU's side of call.h.
#pragma once

#include <ATen/record_function.h>

#include <string_view>

#include "omf/matrix/call.h"
#include "omf/matrix/npu_strips.h"
#include "omf/npu/queue.h"

namespace omf::matrix {

using Tensor = at::Tensor;
using ScalarType = at::ScalarType;

inline uint8_t* address_of(const Tensor& tensor) {
  return tensor.defined() ? static_cast<uint8_t*>(tensor.data_ptr()) : nullptr;
}

// `tensor` if it is a dense batch of vectors, or of row- or column-major matrices; else a copy.
inline Tensor in_dense_batch(const Tensor& tensor, View view = View::kMatrix) {
  const bool by_columns = view != View::kVector && tensor.mT().is_contiguous();
  const Tensor plain = npu::in_plain_format(tensor);
  return by_columns ? plain : plain.contiguous();
}

inline Tensor allocate(std::span<const int64_t> batch, const Form& form, const Tensor& like) {
  const Layout layout = layout_of(batch, form);
  const ScalarType integers = form.entries == Entries::kInt ? at::kInt : at::kLong;
  return at::empty_strided(layout.sizes, layout.strides,
                           form.holds_integers() ? like.options().dtype(integers) : like.options());
}

class Call : public TensorTests<Tensor> {
 public:
  static constexpr bool kOnNpu = true;
  const char* memory_hint = "";      // torch_npu words that error
  static inline const char* plugin;  // whose kernel library holds the solver

  // A route is no operator of `_omf`, so it shows itself to the profiler, once it takes the call.
  explicit Call(const char* name, bool is_route = false) : name_(name), is_route_(is_route) {}

  // Input 0 comes first, and sets the device and the type of all floats.
  [[nodiscard]] Refusal input(int slot, const Tensor& tensor, View view, Holds holds) {
    inputs_[slot] = tensor;
    views_[slot] = view;
    const ScalarType type = inputs_[0].scalar_type();
    if (type != at::kFloat && type != at::kHalf && type != at::kBFloat16) {
      return "the type is not float32, float16 or bfloat16";
    }
    if (tensor.scalar_type() != (holds == Holds::kIntegers ? at::kInt : type)) return kMismatch;
    if (!tensor.is_privateuseone() || tensor.device() != inputs_[0].device()) return kMismatch;
    guard_.reset_device(tensor.device());
    return engine::broadcast_into(batch_, batch_sizes(tensor, view)) ? nullptr : kMismatch;
  }

  void output(int slot, const Form& form, size_t index) {
    results_.resize(std::max(results_.size(), index + 1));
    outputs_[slot] = results_[index] = allocate(batch_, form, inputs_[0]);
    if (form.rank < 0) outputs_[slot] = Tensor();
    // The kernel writes only dense batches, and no int64.
    const Entries entries = form.holds_integers() ? Entries::kInt : form.entries;
    const Form dense = form.with(form.by_rows, form.is_transposed, false, entries);
    if ((form.is_interleaved && !batch_.empty()) || form.padding > 0 || entries != form.entries) {
      outputs_[slot] = allocate(batch_, dense, inputs_[0]);
      copies_.emplace_back(results_[index], outputs_[slot]);
    }
    task_.outputs[slot] = dense.operand(element_named_by(inputs_[0].scalar_type()));
  }

  void cut_input(int slot) { task_.inputs[slot].is_cut = true; }
  void cut_output(int slot) { task_.outputs[slot].is_cut = true; }

  void set(int slot, int64_t value) { task_.settings[slot] = clamped(value); }
  void set(int, std::optional<double> value) { task_.real = as_real(value); }

  bool broadcasts_first_input() const {
    return !std::ranges::equal(batch_, batch_sizes(inputs_[0], views_[0]));
  }

  template <class Solver>
  [[nodiscard]] Refusal run(Tag<Solver> tag, int32_t solver) {
    std::optional<at::RecordFunction> event;
    if (std::exchange(is_route_, false) && event.emplace(at::RecordScope::FUNCTION).isActive()) {
      event->before(std::string("_omf::") + name_);
    }
    task_.solver = solver;
    task_.on_npu = true;
    for (int slot = 0; slot < kMaxInputs; ++slot) {
      if (inputs_[slot].defined()) describe_input(slot);
    }
    const npu::Device device = npu::query_device(inputs_[0].device().index());
    const int64_t count = c10::multiply_integers(batch_);
    const int32_t columns = columns_to_cut(task_);
    const int32_t width = width_of_strips(tag, task_, count, device);
    for (int slot = 0; slot < kMaxInputs; ++slot) {
      if (inputs_[slot].defined()) make_input_dense(slot, width < columns);
    }
    if (width == columns) {
      task_.needs = needs_of(tag, task_);
      launch(plan_for(tag, task_, count, device), device);
    } else {
      for (int slot = 0; slot < kMaxOutputs; ++slot) make_output_fit_strips(slot);
      const auto launch_strips = [&](int32_t first_column, int32_t strips, int32_t each) {
        narrow_to(tag, task_, each);
        Plan plan = plan_for(tag, task_, count * strips, device);
        plan.share.strips = strips;
        plan.share.columns = columns;
        plan.share.first_column = first_column;
        launch(plan, device);
      };
      launch_strips(0, columns / width, width);
      if (const int32_t rest = columns % width) launch_strips(columns - rest, rest, 1);
    }
    for (const auto& [to, from] : std::exchange(copies_, {})) to.copy_(from);
    return nullptr;
  }

  void start_another_run() {
    task_ = {};
    batch_.clear();
    std::ranges::fill(inputs_, Tensor());
    std::ranges::fill(outputs_, Tensor());
  }

  // This waits for the device, as torch's own check does.
  [[nodiscard]] Refusal check_info(size_t index, const char* api) const {
    at::_linalg_check_errors(results_[index], api, results_[index].dim() == 0);
    return nullptr;
  }

  // Looking would wait for the device, so the NaN stays.
  [[nodiscard]] Refusal check_for_nan(int) const { return nullptr; }

  // Looking would wait for the device, so a solver must be safe with any number.
  static bool all_within(const Tensor&, int64_t, int64_t) { return true; }

  std::vector<Tensor> results() const { return results_; }

 private:
  void describe_input(int slot) {
    const Tensor& input = inputs_[slot];
    const bool is_cut = task_.inputs[slot].is_cut;
    task_.inputs[slot] = operand_of(input, views_[slot], element_named_by(input.scalar_type()));
    task_.inputs[slot].is_cut = is_cut;
  }

  // A strip is one run of memory if the solver's columns are.
  void make_input_dense(int slot, bool in_strips) {
    Tensor& input = inputs_[slot];
    const View view = views_[slot];
    std::vector<int64_t> sizes = batch_;
    sizes.insert(sizes.end(), input.sizes().end() - rank_of(view), input.sizes().end());
    input = input.expand(sizes);
    if (in_strips && task_.inputs[slot].is_cut) {
      input = npu::in_plain_format(input);
      input = view == View::kMatrix ? input.mT().contiguous().mT() : input.contiguous();
    } else {
      input = in_dense_batch(input, view);
    }
    describe_input(slot);
  }

  void make_output_fit_strips(int slot) {
    Operand& x = task_.outputs[slot];
    if (!x.is_cut || x.across == x.rows) return;
    const Tensor result = outputs_[slot];
    outputs_[slot] = result.is_contiguous() ? at::empty(result.mT().sizes(), result.options()).mT()
                                            : at::empty(result.sizes(), result.options());
    copies_.emplace_back(result, outputs_[slot]);
    x.down = 1, x.across = x.rows;
  }

  void launch(const Plan& plan, const npu::Device& device) const {
    TORCH_CHECK(plan.share.lanes > 0, name_, ": these matrices do not fit a Unified Buffer of ",
                device.buffer_bytes, " bytes");
    Launch launch{{}, {}, plan};
    std::ranges::transform(inputs_, launch.inputs, address_of);
    std::ranges::transform(outputs_, launch.outputs, address_of);
    static Launcher* const launcher = npu::find_launcher<Launcher>(plugin, "omf_launch_solver");
    const Tensor *in = inputs_, *out = outputs_;
    static_assert(kMaxInputs == 3 && kMaxOutputs == 8);
    npu::enqueue(
        name_,
        {in[0], in[1], in[2], out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7]},
        [launch](aclrtStream stream) { launcher(launch, stream); });
  }

  const char* name_;
  bool is_route_;
  c10::OptionalDeviceGuard guard_;
  Task task_{};
  Tensor inputs_[kMaxInputs], outputs_[kMaxOutputs];
  View views_[kMaxInputs]{};
  std::vector<int64_t> batch_;
  std::vector<Tensor> results_;
  std::vector<std::pair<Tensor, Tensor>> copies_;
};

namespace detail {

template <auto kKernel>
struct Bound;

template <class... Arguments, Refusal (*kKernel)(Call&, Arguments...)>
struct Bound<kKernel> {
  static inline const char* name;

  static std::vector<Tensor> kernel(Arguments... arguments) {
    Call call(name);
    return kKernel(call, arguments...) ? std::vector<Tensor>() : call.results();
  }

  // The route in Python catches this kind of error, and reports what follows the last colon.
  static std::vector<Tensor> route(Arguments... arguments) {
    Call call(name, true);
    const Refusal why = kKernel(call, arguments...);
    TORCH_CHECK_NOT_IMPLEMENTED(!why, name, ": the kernel refuses this call: ", why);
    return call.results();
  }
};

}  // namespace detail

class Binder {
 public:
  Binder(torch::Library& library, const char* plugin) : library_(library) { Call::plugin = plugin; }

  template <auto kKernel>
  void kernel(const char* name) const {
    detail::Bound<kKernel>::name = name;
    library_.impl(name, TORCH_FN(detail::Bound<kKernel>::kernel));
  }

  // The route itself is in Python, and calls _omf_routes::<aten>.
  template <auto kKernel, int /*kResults*/>
  void route(const char* aten) const {
    detail::Bound<kKernel>::name = aten;
    static torch::Library routes(torch::Library::IMPL, "_omf_routes", c10::DispatchKey::PrivateUse1,
                                 __FILE__, __LINE__);
    routes.impl(aten, TORCH_FN(detail::Bound<kKernel>::route));
  }

 private:
  torch::Library& library_;
};

}  // namespace omf::matrix
