// One call of a routed operator, seen as its functional form whatever overload was called.
#pragma once

#include <torch/csrc/stable/stableivalue_conversions.h>

#include <optional>
#include <string_view>

#include "omf/cpu/allocate.h"
#include "omf/shapes.h"

namespace omf::engine {

constexpr int kMaxRouteArguments = 10;

// If given, it spares each call the profiler's event while nothing would see it.
inline bool (*profiler_may_watch)() = nullptr;
inline torch::headeronly::ScalarType (*default_float_type)() = nullptr;

inline bool address_ranges_overlap(const cpu::Tensor& x, const cpu::Tensor& out) {
  if (x.numel() == 0 || out.numel() == 0) return false;
  const auto range = [](const cpu::Tensor& tensor) {
    const auto sizes = tensor.sizes(), strides = tensor.strides();
    int64_t last = 0;
    for (size_t d = 0; d < sizes.size(); ++d) last += (sizes[d] - 1) * strides[d];
    const auto begin = reinterpret_cast<uintptr_t>(tensor.const_data_ptr());
    return std::pair(begin, begin + (last + 1) * tensor.element_size());
  };
  const auto of_x = range(x), of_out = range(out);
  return of_x.first < of_out.second && of_out.first < of_x.second;
}

// `roles` has two characters for each argument. The first is its kind: T a tensor, W one that is
// also the output, O an output alone, i an int, f a float, b a bool, s a str, F and S optional
// ones. The second is its place in the functional form, or among the outputs.
class RouteCall {
 public:
  using Tensor = cpu::Tensor;

  RouteCall(std::string_view roles, std::span<const double> fixed, bool row_major,
            StableIValue* stack)
      : fixed(fixed), row_major(row_major), roles_(roles), stack_(stack), size_(roles.size() / 2) {
    for (int i = 0; i < size_; ++i) {
      const char kind = roles[2 * i];
      const int place = roles[2 * i + 1] - '0';
      if (kind == 'T' || kind == 'W' || kind == 'O') held_[i] = to<Tensor>(stack[i]);
      if (kind == 'W' || kind == 'O') results_[kind == 'O' ? place : 0] = held_[i];
      if (kind != 'O') where_[place] = i, ++arguments;
    }
  }
  RouteCall(const RouteCall&) = delete;
  ~RouteCall() {
    withdraw();
    release_options();
  }

  int arguments = 0;
  const std::span<const double> fixed;  // scalars that the route was declared with
  const bool row_major;                 // whether an elementwise result ignores the inputs' layout

  char kind(int place) const { return roles_[2 * where_[place]]; }
  bool is_tensor(int place) const { return held_[where_[place]].has_value(); }
  const Tensor& tensor(int place) const { return *held_[where_[place]]; }
  template <class Number>
  Number number(int place) const {
    return to<Number>(stack_[where_[place]]);
  }
  bool is_none(int place) const { return stack_[where_[place]] == 0; }
  std::string_view text(int place) const { return text_of(stack_[where_[place]]); }
  std::optional<std::string_view> optional_text(int place) const {
    if (is_none(place)) return std::nullopt;
    return text_of(*reinterpret_cast<const StableIValue*>(stack_[where_[place]]));
  }

  std::optional<double> optional_number(int place) const {
    if (is_none(place)) return std::nullopt;
    return to<double>(*reinterpret_cast<const StableIValue*>(stack_[where_[place]]));
  }

  bool has_outputs() const { return size_ > arguments; }

  // The caller's output, or the one that `result` made. Empty if there is neither.
  const std::optional<Tensor>& given(int index) const { return results_[index]; }

  // A new tensor, or the caller's output. Null if that has another layout or overlaps an argument.
  const Tensor* result(int index, const char* name, Shape sizes, Shape strides,
                       torch::headeronly::ScalarType type, const char* advice = "") {
    std::optional<Tensor>& out = results_[index];
    if (!out) {
      return &out.emplace(cpu::allocate(name, {sizes.data(), sizes.size()},
                                        {strides.data(), strides.size()}, type, advice));
    }
    if (out->scalar_type() != type || !std::ranges::equal(out->sizes(), sizes)) return nullptr;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (sizes[d] > 1 && out->stride(d) != strides[d]) return nullptr;
    }
    for (int i = 0; i < size_; ++i) {
      if (held_[i] && held_[i]->get() != out->get() && address_ranges_overlap(*held_[i], *out))
        return nullptr;
    }
    return &*out;
  }

  // The same for a kernel that needs only the memory, which spares a new result two handles.
  void* result_data(int index, const char* name, Shape sizes, Shape strides,
                    torch::headeronly::ScalarType type, const char* advice) {
    if (results_[index]) {
      const Tensor* out = result(index, name, sizes, strides, type);
      return out ? out->mutable_data_ptr() : nullptr;
    }
    fresh_[index] = cpu::allocate_handle(name, {sizes.data(), sizes.size()},
                                         {strides.data(), strides.size()}, type, advice);
    return cpu::data_of(fresh_[index]);
  }

  // Shows the kernel to torch's profiler, as the dispatcher would have.
  void announce(const char* kernel) {
    if (profiler_may_watch && !profiler_may_watch()) return;
    aoti_record_function_start(kernel, nullptr, nullptr, 0, &event_);
  }

  // Ends the profiler's event, and frees the results so far.
  void withdraw() {
    if (event_) aoti_record_function_end(std::exchange(event_, nullptr));
    for (AtenTensorHandle& handle : fresh_) {
      if (handle) aoti_torch_delete_tensor_object(std::exchange(handle, nullptr));
    }
  }

  // A result that another kernel has made.
  void take(int index, AtenTensorHandle result) { fresh_[index] = result; }

  int64_t largest_input() const {
    int64_t largest = 0;
    for (int place = 0; place < arguments; ++place) {
      if (is_tensor(place)) largest = std::max(largest, tensor(place).numel());
    }
    return largest;
  }

  void finish(size_t returns) {
    release_options();
    namespace stable = torch::stable::detail;
    for (size_t i = 0; i < returns; ++i) {
      stack_[i] =
          fresh_[i] ? stable::from(std::exchange(fresh_[i], nullptr)) : stable::from(*results_[i]);
    }
  }

  // Moves the arguments to another stack, and returns their count.
  int give_up(StableIValue* into) {
    withdraw();
    for (auto& result : results_) result.reset();
    for (int i = 0; i < size_; ++i) {
      into[i] = held_[i] ? torch::stable::detail::from(*held_[i]) : stack_[i];
    }
    return std::exchange(size_, 0);
  }

 private:
  template <class T>
  static T to(StableIValue value) {
    return torch::stable::detail::to<T>(value);
  }

  static std::string_view text_of(StableIValue value) {
    const char* data = nullptr;
    torch_string_c_str(to<StringHandle>(value), &data);
    return data;
  }

  // Not through to<std::string>, which leaks in torch 2.13.
  void release_options() {
    for (int i = 0, size = std::exchange(size_, 0); i < size; ++i) {
      if (roles_[2 * i] == 's') torch_delete_string(to<StringHandle>(stack_[i]));
      if (roles_[2 * i] == 'F') to<std::optional<double>>(stack_[i]);
      if (roles_[2 * i] != 'S') continue;
      if (const auto text = to<std::optional<StringHandle>>(stack_[i])) torch_delete_string(*text);
    }
  }

  std::string_view roles_;
  StableIValue* stack_;
  int size_;
  int where_[kMaxRouteArguments];
  std::optional<Tensor> held_[kMaxRouteArguments], results_[4];
  AtenTensorHandle fresh_[4] = {};
  AtenRecordFunctionHandle event_ = nullptr;
};

}  // namespace omf::engine
