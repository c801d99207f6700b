// What an operator's binding/kernels.h may assume. Include cpu_call.h or npu_call.h first.
//
// A kernel is `Refusal kernel(Call&, arguments...)`. It names the solver's operands and runs it:
//   call.input(slot, tensor, view)      refuses a batch that does not broadcast with the others
//   call.batch()                        the inputs' batch sizes, broadcast
//   call.output(slot, form, index)      result `index`, with the inputs' batch. Name them in order
//   call.run(options, needs)
//   call.start_another_run()            forgets the operands, and keeps the results
//   call.check_info(index, api)         what torch does for check_errors=True
//   call.check_for_nan(slot)            on the CPU, refuses if a problem's output begins with NaN
// `Binder::kernel` registers one as _omf::<name> -> Tensor[], and `Binder::route` serves a function
// of torch's with one that takes the same arguments.
#pragma once

#include "omf/matrix/layout.h"

#define OMF_OR_REFUSE(step)                                  \
  do {                                                       \
    if (const ::omf::matrix::Refusal why = step) return why; \
  } while (false)

namespace omf::matrix {

// Null, or a literal that says why the kernel does not take these arguments.
using Refusal = const char*;

constexpr Refusal kNoMatrix = "there is no matrix, or it is empty";
constexpr Refusal kTooLarge = "the matrices are too large";
constexpr Refusal kMismatch = "the tensors' shapes, types or devices do not match";

template <class Tensor>
Refusal refuse_matrices(const Tensor& a, int64_t most_side) {
  if (a.dim() < 2 || a.numel() == 0) return kNoMatrix;
  return std::max(rows_of(a), columns_of(a)) > most_side ? kTooLarge : nullptr;
}

template <class Tensor>
Refusal refuse_squares(const Tensor& a, int64_t most_order) {
  OMF_OR_REFUSE(refuse_matrices(a, most_order));
  return rows_of(a) == columns_of(a) ? nullptr : "the matrices are not square";
}

}  // namespace omf::matrix
