// Calls the kernel that a route has replaced, which the stable ABI cannot reach.
//
// torch exports each as a C++ function such as at::cpu::bmm. _torch.py finds it by a name that
// spells out its arguments' types, so a torch that changed them gives no function, and the call
// goes through Python. We rely only on a handle being the address of a tensor of one pointer.
#pragma once

#include <cstring>
#include <tuple>
#include <utility>

#include "omf/route/call.h"

namespace omf::engine {
namespace detail {

// Stands for an at::Tensor that is returned: with a destructor, so that it comes back in memory.
struct Returned {
  void* implementation;

  Returned(Returned&&);
  ~Returned() {}

  // The new handle starts as the undefined tensor, which nobody owns.
  AtenTensorHandle adopt() const {
    AtenTensorHandle handle = nullptr;
    TORCH_ERROR_CODE_CHECK(aoti_torch_new_uninitialized_tensor(&handle));
    std::memcpy(static_cast<void*>(handle), &implementation, sizeof implementation);
    return handle;
  }
};

template <class T, size_t>
using Each = T;

template <class Result, class... Arguments>
Result call_at(void* function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

template <size_t... kResult, class... Arguments>
void call_with_results(std::index_sequence<kResult...>, void* function, RouteCall& call,
                       Arguments... arguments) {
  constexpr bool kOne = sizeof...(kResult) == 1;
  if (call.has_outputs()) {  // they come first, and are returned by reference
    using Result = std::conditional_t<kOne, void*, std::tuple<Each<Returned&, kResult>...>>;
    call_at<Result>(function, call.given(kResult)->get()..., arguments...);
  } else if constexpr (kOne) {
    call.take(0, call_at<Returned>(function, arguments...).adopt());
  } else {
    const auto results = call_at<std::tuple<Each<Returned, kResult>...>>(function, arguments...);
    (call.take(kResult, std::get<kResult>(results).adopt()), ...);
  }
}

}  // namespace detail

// A tensor among the arguments is given as its handle.
template <int kResults, class... Arguments>
void call_torchs_kernel(void* function, RouteCall& call, Arguments... arguments) {
  detail::call_with_results(std::make_index_sequence<kResults>(), function, call, arguments...);
}

}  // namespace omf::engine
