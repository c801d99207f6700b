// Routes that torch calls as it calls its own kernels, for a plugin's binding/unboxed.cpp.
//
// The stable ABI boxes every argument, which takes as long as a small product, and it cannot pass
// a Scalar at all. This is torch's full C++ interface, so the library is loaded only by the very
// build of torch that it was compiled against. _override/unboxed_routes.py switches it.
#pragma once

#include <dlfcn.h>
#include <torch/library.h>

#include <map>
#include <memory>
#include <string>

namespace omf::engine::unboxed {

struct Overload {
  void (*install)(torch::Library&, const char* name);
  std::unique_ptr<torch::Library> registration;
};

inline std::map<std::string, Overload>& overloads() {
  static auto& all = *new std::map<std::string, Overload>;  // at exit the dispatcher may be gone
  return all;
}

// `name` is such as "aten::bmm.out".
template <auto kKernel>
bool offer(const char* name) {
  overloads()[name].install = [](torch::Library& library, const char* own) {
    library.impl(own, TORCH_FN(kKernel));
  };
  return true;
}

// A paused thread's calls must go to torch, and are not counted.
inline thread_local bool paused = false;
inline void* cpu_library = nullptr;
inline int64_t* (*tally_of)(const char* aten, const char* reason) = nullptr;

// A function that the plugin's library for this instruction set exports.
template <class Function>
Function* exported(const char* name) {
  void* const found = dlsym(cpu_library, name);
  TORCH_CHECK(found, "the CPU's library lacks ", name, ". Reinstall its wheel.");
  return reinterpret_cast<Function*>(found);
}

// For `omf run --report`. Both texts are literals, and a routed call has no reason.
template <class... Tensors>
void count(const char* aten, const char* reason, const Tensors&... inputs) {
  if (!tally_of) return;
  static thread_local std::map<std::pair<const void*, const void*>, int64_t*> tallies;
  int64_t*& tally = tallies[{aten, reason}];
  if (!tally && !(tally = tally_of(aten, reason))) return;
  __atomic_fetch_add(&tally[0], 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&tally[1], std::max({inputs.numel()...}), __ATOMIC_RELAXED);
}

#define OMF_ROUTE_API extern "C" __attribute__((used, visibility("default"))) inline

// `tallies` is null if no report is wanted.
OMF_ROUTE_API void omf_unboxed_connect(void* library, decltype(tally_of) tallies) {
  cpu_library = library, tally_of = tallies;
}

OMF_ROUTE_API bool omf_unboxed_exists(const char* name) { return overloads().contains(name); }

OMF_ROUTE_API bool omf_unboxed_on(const char* name) try {
  Overload& overload = overloads().at(name);
  overload.registration = std::make_unique<torch::Library>(
      torch::Library::IMPL, "aten", c10::DispatchKey::CPU, __FILE__, __LINE__);
  overload.install(*overload.registration, name);
  return true;
} catch (const std::exception&) {
  return false;
}

OMF_ROUTE_API void omf_unboxed_off(const char* name) { overloads()[name].registration.reset(); }

OMF_ROUTE_API void omf_route_pause(bool is_paused) { paused = is_paused; }

#undef OMF_ROUTE_API

}  // namespace omf::engine::unboxed
