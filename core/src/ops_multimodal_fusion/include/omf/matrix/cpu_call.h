// The CPU's side of call.h, through torch's stable ABI.
#pragma once

#include <torch/csrc/stable/library.h>

#include <cmath>
#include <numeric>
#include <string>
#include <string_view>

#include "omf/matrix/call.h"
#include "omf/matrix/cpu_strips.h"
#include "omf/route/slots.h"
#include "omf/route/torchs_kernel.h"

namespace omf::matrix {

using Tensor = cpu::Tensor;
using ScalarType = torch::headeronly::ScalarType;

// Over `batch`, to which the tensor's own broadcasts. Each element is `parts` numbers.
inline BatchWalk walk_of(const Tensor& tensor, View view, std::span<const int64_t> batch,
                         int parts = 1) {
  const std::span<const int64_t> sizes = batch_sizes(tensor, view);
  const std::span<const int64_t> strides(tensor.strides().data(), sizes.size());
  BatchWalk walk;
  for (size_t d = batch.size(); d-- > 0;) {
    walk.add(batch[d], parts * engine::broadcast_stride(sizes, strides, d, batch.size()));
  }
  return walk;
}

class Call : public TensorTests<Tensor> {
 public:
  static constexpr bool kOnNpu = false;
  const char* memory_hint = "";  // ends an error for want of memory

  // With a `route`, results go where its caller wants them.
  explicit Call(const char* name, engine::RouteCall* route = nullptr,
                const char* name_in_profiles = "")
      : name_(name), name_in_profiles_(name_in_profiles), route_(route) {
    batch_.clear();
  }

  // Input 0 comes first, and sets the type of all floats.
  [[nodiscard]] Refusal input(int slot, const Tensor& tensor, View view, Holds holds) {
    const ScalarType type = tensor.scalar_type();
    if (slot == 0) {
      type_ = type;
      real_type_ = holds == Holds::kRealsOrComplex ? real_type_of(type) : type;
      task_.task.is_complex = type_ != real_type_;
    }
    if (real_type_ != ScalarType::Float && real_type_ != ScalarType::Double) {
      return "the type is not float32 or float64";
    }
    if (type != (holds == Holds::kIntegers ? ScalarType::Int : type_)) return kMismatch;
    if (!engine::broadcast_into(batch_, batch_sizes(tensor, view))) return kMismatch;
    Operand& operand = task_.task.inputs[slot] =
        operand_of(tensor, view, element_named_by(real_type_of(type)));
    operand.down *= parts_of(type), operand.across *= parts_of(type);
    task_.inputs[slot] = tensor.const_data_ptr();
    inputs_[slot] = {&tensor, view, parts_of(type)};
    return nullptr;
  }

  void output(int slot, const Form& form, size_t index) {
    static thread_local Layout reused;
    Layout& layout = reused;
    lay_out(layout, batch_, form);
    const ScalarType type = form.entries == Entries::kInt    ? ScalarType::Int
                            : form.entries == Entries::kLong ? ScalarType::Long
                            : form.entries == Entries::kReal ? real_type_
                                                             : type_;
    if (route_ && form.rank < 0) {
      has_unfit_output_ |= !route_->result(index, name_, layout.sizes, layout.strides, type);
    } else if (route_) {
      data_[index] =
          route_->result_data(index, name_, layout.sizes, layout.strides, type, memory_hint);
    } else {
      results_.push_back(cpu::allocate(name_, layout.sizes, layout.strides, type, memory_hint));
      data_[index] = results_.back().mutable_data_ptr();
    }
    if (form.rank < 0) return;
    has_unfit_output_ |= !data_[index];
    Operand& operand = task_.task.outputs[slot] = form.operand(element_named_by(real_type_));
    // A solver writes an int64 as its lower half.
    const int parts = type == ScalarType::Long ? 2 : parts_of(type);
    if (type == ScalarType::Long) {
      longs_ = {static_cast<int64_t*>(data_[index]),
                size_t(data_[index] ? count() * form.size() : 0)};
    }
    const int64_t step = parts * (form.is_interleaved && !batch_.empty() ? batch_.back() : 1);
    operand.down *= step, operand.across *= step;
    for (size_t d = batch_.size(); d-- > 0;) {
      task_.output_walks[slot].add(batch_[d], parts * layout.strides[d]);
    }
    task_.outputs[slot] = data_[index];
  }

  void cut_input(int slot) { task_.task.inputs[slot].is_cut = true; }
  void cut_output(int slot) { task_.task.outputs[slot].is_cut = true; }

  void set(int slot, int64_t value) { task_.task.settings[slot] = clamped(value); }
  void set(int, std::optional<double> value) { task_.task.real = as_real(value); }

  template <class Solver>
  [[nodiscard]] Refusal run(Tag<Solver> tag, int32_t solver) {
    if (has_unfit_output_) return engine::kForPython;
    std::ranges::fill(std::exchange(longs_, {}), 0);
    task_.task.solver = solver;
    solve(tag);
    return nullptr;
  }

  bool broadcasts_first_input() const {
    return !std::ranges::equal(batch_, batch_sizes(*inputs_[0].tensor, inputs_[0].view));
  }

  void start_another_run() {
    task_ = {};
    batch_.clear();
    std::ranges::fill(inputs_, Input{});
  }

  // Here torch gets the call, and raises its own error.
  [[nodiscard]] Refusal check_info(size_t index, const char* /*api*/) const {
    const auto* info = static_cast<const int32_t*>(data_[index]);
    // One thread does this, so it has no early exit and takes whole registers.
    const int32_t any = std::accumulate(info, info + count(), 0, std::bit_or());
    return any ? "a matrix cannot be factored" : nullptr;
  }

  [[nodiscard]] Refusal check_for_nan(int slot) const {
    const Operand& output = task_.task.outputs[slot];
    const auto finds = [&](const auto* data) {
      const int64_t end = count(), step = entries_of(output);
      if (output.columns == 1 && task_.output_walks[slot].steps_by(step)) {
        int64_t found = 0;
#pragma GCC unroll 4
        for (int64_t i = 0; i < end; ++i) found += std::isnan(data[i * step]);
        return found > 0;
      }
      bool found = false;
      for (int64_t i = 0; i < end; ++i) {
        const auto* row = data + task_.output_walks[slot].offset(i);
        for (int32_t j = 0; j < output.columns; ++j) found |= std::isnan(row[j * output.across]);
      }
      return found;
    };
    const void* data = task_.outputs[slot];
    const bool found = real_type_ == ScalarType::Float ? finds(static_cast<const float*>(data))
                                                       : finds(static_cast<const double*>(data));
    return found ? "a matrix is not finite" : nullptr;
  }

  // Whether every number in the int32 `vectors` is from `low` to `high`.
  static bool all_within(const Tensor& vectors, int64_t low, int64_t high) {
    if (vectors.scalar_type() != ScalarType::Int) return false;
    const BatchWalk walk = walk_of(vectors, View::kVector, batch_sizes(vectors, View::kVector));
    const Operand vector = operand_of(vectors, View::kVector, Element::kInt32);
    const auto* data = static_cast<const int32_t*>(vectors.const_data_ptr());
    bool within = true;
    for (int64_t index = 0, count = vectors.numel() / vector.rows; index < count; ++index) {
      const int32_t* x = data + walk.offset(index);
      for (int32_t i = 0; i < vector.rows; ++i, x += vector.down) within &= *x >= low && *x <= high;
    }
    return within;
  }

  std::vector<Tensor> results() { return std::move(results_); }

 private:
  struct Input {
    const Tensor* tensor;
    View view;
    int parts;
  };

  // A thread has one call at a time, and allocating shows in a small one.
  static std::vector<int64_t>& reused_batch() {
    static thread_local std::vector<int64_t> batch;
    return batch;
  }

  static ScalarType real_type_of(ScalarType type) {
    if (type == ScalarType::ComplexFloat) return ScalarType::Float;
    return type == ScalarType::ComplexDouble ? ScalarType::Double : type;
  }
  static int parts_of(ScalarType type) { return type == real_type_of(type) ? 1 : 2; }

  template <class Solver>
  void solve(Tag<Solver>) {
    for (int slot = 0; slot < kMaxInputs; ++slot) {
      const auto [tensor, view, parts] = inputs_[slot];
      if (tensor) task_.input_walks[slot] = walk_of(*tensor, view, batch_, parts);
    }
    if (route_ && !std::exchange(announced_, true)) route_->announce(name_in_profiles_);

    // Waking a thread costs 10 microseconds, or about this many multiplications in each lane.
    constexpr int64_t kLeastWork = 4096;
    task_.task.needs = CpuStrips<Solver>::needs_for(task_.task);
    if (const CpuStrips<Solver> strips(task_, count()); strips.are_needed()) {
      return strips.solve(name_, kLeastWork, memory_hint);
    }
    const Operand& a = task_.task.inputs[0];
    const int64_t work = int64_t{a.rows} * a.columns * std::min(a.rows, a.columns) + 64;
    share_out(
        name_, count(), task_.task.needs.group, kLeastWork / work,
        [&](int64_t begin, int64_t end) { solve_on_cpu(task_, begin, end); }, memory_hint);
  }

  int64_t count() const {
    return std::reduce(batch_.begin(), batch_.end(), int64_t{1}, std::multiplies());
  }

  const char *name_, *name_in_profiles_;
  engine::RouteCall* route_;
  ScalarType type_{}, real_type_{};
  CpuTask task_{};
  Input inputs_[kMaxInputs]{};
  std::vector<int64_t>& batch_ = reused_batch();
  std::vector<Tensor> results_;  // unused by a route, whose call holds them
  void* data_[kMaxOutputs]{};
  std::span<int64_t> longs_;  // the one result of that type, until it is cleared
  bool has_unfit_output_ = false, announced_ = false;
};

namespace detail {

template <class Argument>
Argument argument_of(const engine::RouteCall& call, int place) {
  if constexpr (std::is_same_v<Argument, const Tensor&>) {
    return call.tensor(place);
  } else if constexpr (std::is_same_v<Argument, std::string_view>) {
    return call.text(place);
  } else if constexpr (std::is_same_v<Argument, OptionalText>) {
    return call.optional_text(place);
  } else if constexpr (std::is_same_v<Argument, std::optional<double>>) {
    return call.optional_number(place);
  } else {
    // After torch's arguments come those that Python has fixed for the route.
    if (place < call.arguments) return call.number<Argument>(place);
    return Argument(call.fixed[place - call.arguments]);
  }
}

inline AtenTensorHandle as_torch_takes(const Tensor& tensor) { return tensor.get(); }
auto as_torch_takes(const auto& option) { return option; }

template <auto kKernel>
struct Bound;

template <class... Arguments, Refusal (*kKernel)(Call&, Arguments...)>
struct Bound<kKernel> {
  static inline const char* name;

  static std::vector<Tensor> kernel(std::decay_t<Arguments>... arguments) {
    Call call(name);
    return kKernel(call, arguments...) ? std::vector<Tensor>() : call.results();
  }

  static const char* route(engine::RouteCall& route) {
    static const std::string in_profiles = std::string("_omf::") + name;
    Call call(name, &route, in_profiles.c_str());
    return [&]<size_t... kPlace>(std::index_sequence<kPlace...>) {
      return kKernel(call, argument_of<Arguments>(route, kPlace)...);
    }(std::index_sequence_for<Arguments...>());
  }

  // torch takes the first kCount arguments, since Python has fixed the others.
  template <int kResults, int kCount = sizeof...(Arguments)>
  static void decline(void* function, engine::RouteCall& route) {
    using All = std::tuple<Arguments...>;
    if constexpr (std::is_arithmetic_v<std::tuple_element_t<kCount - 1, All>>) {
      if (route.arguments < kCount) return decline<kResults, kCount - 1>(function, route);
    }
    [&]<size_t... kPlace>(std::index_sequence<kPlace...>) {
      engine::call_torchs_kernel<kResults>(
          function, route,
          as_torch_takes(argument_of<std::tuple_element_t<kPlace, All>>(route, kPlace))...);
    }(std::make_index_sequence<kCount>());
  }
};

}  // namespace detail

struct Binder {
  torch::stable::detail::StableLibrary& library;

  template <auto kKernel>
  void kernel(const char* name) const {
    detail::Bound<kKernel>::name = name;
    library.impl(name, TORCH_BOX(&detail::Bound<kKernel>::kernel));
  }

  template <auto kKernel, int kResults>
  void route(const char* aten) const {
    using Bound = detail::Bound<kKernel>;
    Bound::name = aten;
    engine::offer_route(std::string("aten::") + aten, Bound::route,
                        Bound::template decline<kResults>);
  }
};

}  // namespace omf::matrix
