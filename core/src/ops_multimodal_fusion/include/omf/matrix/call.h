// What the generated bindings of both devices are written in. Include cpu_call.h or npu_call.h.
//
// Each kernel or route is `Refusal function(Call&, arguments...)`, which takes these steps:
//   match(tensor, pattern)                for each input, and then the declared limits
//   call.input(slot, tensor, view, holds) refuses a batch that does not broadcast with the others
//   call.output(slot, form, index)        result `index`, with the inputs' batch
//   call.cut_input(slot), cut_output(slot)  for each operand with independent columns
//   call.set(slot, value)
//   call.run(tag, index)
//   call.start_another_run()              forgets the operands, and keeps the results
//   call.check_info(index, api)           what torch does for check_errors=True
//   call.check_for_nan(slot)              on the CPU, refuses if an output's first row has NaN
// `Binder::kernel` registers one as _omf::<name> -> Tensor[], which is empty if it refuses.
// `Binder::route` serves the operator of torch's that takes the same arguments.
#pragma once

#include <bit>
#include <optional>
#include <string_view>

#include "omf/matrix/layout.h"
#include "omf/matrix/npu_tiling.h"

#define OMF_OR_REFUSE(step)                                  \
  do {                                                       \
    if (const ::omf::matrix::Refusal why = step) return why; \
  } while (false)

namespace omf::matrix {

// Null, or a literal that says why the kernel does not take these arguments.
using Refusal = const char*;
using OptionalText = std::optional<std::string_view>;

constexpr Refusal kMismatch = "the tensors' shapes, types or devices do not match";

enum class Holds { kReals, kRealsOrComplex, kIntegers };

inline int32_t clamped(int64_t setting) {
  return int32_t(std::clamp<int64_t>(setting, INT32_MIN, INT32_MAX));
}

inline Real as_real(std::optional<double> setting) {
  const double value = setting.value_or(0);
  return {setting.has_value(), float(value), std::bit_cast<int64_t>(value)};
}

// A dimension in a declared shape: a number, or a name that the first tensor to have it sets.
class Size {
 public:
  static constexpr int64_t kUnknown = -1;

  explicit Size(int64_t* named) : named_(named) {}
  explicit Size(int64_t fixed) : fixed_(fixed) {}

  bool takes(int64_t size) const {
    if (named_ && *named_ == kUnknown) *named_ = size;
    return size == (named_ ? *named_ : fixed_);
  }

 private:
  int64_t* named_ = nullptr;
  int64_t fixed_ = 0;
};

struct Pattern {
  explicit Pattern(Size length) : rank(1), sizes{length, length} {}
  Pattern(Size rows, Size columns) : rank(2), sizes{rows, columns} {}

  int rank;
  Size sizes[2];
};

inline View view_of(const Pattern& pattern, bool transposed) {
  return pattern.rank == 1 ? View::kVector : transposed ? View::kTransposed : View::kMatrix;
}

template <class Tensor>
Refusal match(const Tensor& tensor, const Pattern& pattern) {
  const auto sizes = tensor.sizes();
  if (std::ssize(sizes) < pattern.rank || tensor.numel() == 0) {
    return "there is no matrix, or it is empty";
  }
  for (int d = 0; d < pattern.rank; ++d) {
    if (!pattern.sizes[d].takes(sizes[sizes.size() - pattern.rank + d])) return kMismatch;
  }
  return nullptr;
}

// The functions of tensors that a route's expressions may call, but for `all_within`.
template <class Tensor>
struct TensorTests {
  static int64_t dim(const Tensor& a) { return a.dim(); }
  static bool is_contiguous(const Tensor& a) { return a.is_contiguous(); }

  // Of matrices and vectors.
  static bool same_batch(const Tensor& a, const Tensor& b) {
    return a.dim() == b.dim() + 1 &&
           std::ranges::equal(batch_sizes(a), batch_sizes(b, View::kVector));
  }

  // Of matrices, as torch.bmm requires: one batch dimension each, of one size.
  static bool is_one_batch(const Tensor& a, const Tensor& b) {
    return a.dim() == 3 && b.dim() == 3 && a.size(0) == b.size(0);
  }

  // As torch.linalg.solve decides it.
  static bool holds_vectors(const Tensor& a, const Tensor& b) {
    return b.dim() == 1 || std::ranges::equal(b.sizes(), a.sizes().slice(0, a.dim() - 1));
  }
};

}  // namespace omf::matrix
