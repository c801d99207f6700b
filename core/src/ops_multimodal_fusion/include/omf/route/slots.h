// Stands in for torch's CPU kernels under override(), with no Python on the way.
//
// _override/cpp_routes.py gives each overload a slot, and switches it on and off. What a route
// declines goes straight to torch's kernel (torchs_kernel.h), or else back to Python.
#pragma once

#include <torch/csrc/stable/library.h>

#include <array>
#include <map>
#include <string>

#include "omf/route/call.h"

namespace omf::engine {

// Returns kRouted, kForPython, or a literal that says why the call is left to torch.
using Route = const char*(RouteCall&);
constexpr const char* kRouted = nullptr;
constexpr const char* kForPython = "";  // Python can resize and copy

// Gives a call to torch's `function`.
using Decline = void(void* function, RouteCall&);

struct Offer {
  Route* route;
  Decline* decline;  // may be null
};

inline std::map<std::string, Offer>& known_routes() {
  static std::map<std::string, Offer> routes;
  return routes;
}

// `name` is "aten::" and torch's operator, or that of a declared kernel.
inline bool offer_route(const std::string& name, Route* route, Decline* decline = nullptr) {
  return known_routes().emplace(name, Offer{route, decline}).second;
}

// Only the last three change once it is filled, since a call may outlast the override.
struct RouteSlot {
  Offer offer;
  std::string overload, fallback, roles;
  std::vector<double> fixed;
  int64_t* tally;                   // calls and elements, which other processes may share
  void (*raise)(AtenTensorHandle);  // throws the Python error that the tensor carries
  bool row_major;                   // whether torch ignores the inputs' layout
  int (*backward_pass)();           // if given, Python gets the calls during which it is not -1
  int64_t* (*tally_of)(const char* reason);  // of declined calls; null if nobody counts
  TorchLibraryHandle registration;
  void* torchs_kernel;  // null if it was not found
  bool is_resting;      // it stays on the operator after an override, for backward passes alone
};

constexpr int kRouteSlots = 64;
inline RouteSlot route_slots[kRouteSlots];
inline int route_slots_used = 0;
inline thread_local bool routes_paused = false;

inline void fall_back(const RouteSlot& slot, RouteCall& call, const char* reason,
                      StableIValue* stack, size_t returns) {
  using namespace torch::stable;
  StableIValue values[kMaxRouteArguments + 1];
  values[call.give_up(values)] = detail::from(reinterpret_cast<int64_t>(reason));
  TORCH_ERROR_CODE_CHECK(
      torch_call_dispatcher(slot.fallback.c_str(), "", values, TORCH_ABI_VERSION));
  if (const auto error = detail::to<std::optional<Tensor>>(values[returns])) {
    slot.raise(error->get());
    STD_TORCH_CHECK(false, static_cast<const char*>(error->const_data_ptr()));
  }
  for (size_t i = 0; i < returns; ++i) {
    stack[i] = detail::from(*detail::to<std::optional<Tensor>>(values[i]));
  }
}

inline void count(int64_t* tally, const RouteCall& call) {
  __atomic_fetch_add(&tally[0], 1, __ATOMIC_RELAXED);
  __atomic_fetch_add(&tally[1], call.largest_input(), __ATOMIC_RELAXED);
}

inline void count_declined(const RouteSlot& slot, const char* reason, const RouteCall& call) {
  static thread_local std::map<std::pair<const void*, const void*>, int64_t*> tallies;
  int64_t*& tally = tallies[{&slot, reason}];
  if (tally || (tally = slot.tally_of(reason))) count(tally, call);
}

// torch's functional form of an operator may call its out= form, which must then be torch's too.
class Declining {
 public:
  explicit Declining(Route* route) : before_(std::exchange(current, route)) {}
  ~Declining() { current = before_; }

  static inline thread_local Route* current = nullptr;

 private:
  Route* before_;
};

inline void serve(const RouteSlot& slot, StableIValue* stack, size_t returns) {
  RouteCall call(slot.roles, slot.fixed, slot.row_major, stack);
  const bool is_torchs = routes_paused || Declining::current == slot.offer.route;
  const bool python_decides = !is_torchs && slot.backward_pass && slot.backward_pass() != -1;
  const bool is_off = is_torchs || __atomic_load_n(&slot.is_resting, __ATOMIC_RELAXED);
  const char* const reason = python_decides ? kForPython
                             : is_off       ? "the route is off"
                                            : slot.offer.route(call);
  if (reason == kRouted) {
    if (slot.tally_of) count(slot.tally, call);
    return call.finish(returns);
  }
  const Declining declining(*reason ? slot.offer.route : nullptr);
  void* const torchs_kernel = __atomic_load_n(&slot.torchs_kernel, __ATOMIC_RELAXED);
  if (!*reason || !torchs_kernel || !slot.offer.decline) {
    return fall_back(slot, call, reason, stack, returns);
  }
  if (slot.tally_of && !is_off) count_declined(slot, reason, call);
  call.withdraw();
  slot.offer.decline(torchs_kernel, call);
  call.finish(returns);
}

// A boxed kernel carries no data, so each slot needs a function of its own.
template <size_t... kSlot>
auto slot_kernels(std::index_sequence<kSlot...>) {
  using Boxed = void(StableIValue*, uint64_t, uint64_t);
  return std::array<Boxed*, sizeof...(kSlot)>{[](StableIValue* stack, uint64_t, uint64_t returns) {
    serve(route_slots[kSlot], stack, returns);
  }...};
}

#define OMF_ROUTE_API extern "C" __attribute__((used, visibility("default"))) inline

OMF_ROUTE_API bool omf_route_exists(const char* name) { return known_routes().contains(name); }

// Returns the slot, or -1 if none is left.
OMF_ROUTE_API int omf_route_add(const char* name, const char* overload, const char* fallback,
                                const char* roles, const double* fixed, int fixed_count,
                                int64_t* tally, void (*raise)(AtenTensorHandle), bool row_major,
                                int (*backward_pass)(), int64_t* (*tally_of)(const char*),
                                bool (*may_watch)(), decltype(default_float_type) default_type) {
  profiler_may_watch = may_watch, default_float_type = default_type;
  if (route_slots_used == kRouteSlots) return -1;
  route_slots[route_slots_used] = {known_routes().at(name),
                                   overload,
                                   fallback,
                                   roles,
                                   {fixed, fixed + fixed_count},
                                   tally,
                                   raise,
                                   row_major,
                                   backward_pass,
                                   tally_of,
                                   nullptr,
                                   nullptr,
                                   false};
  return route_slots_used++;
}

OMF_ROUTE_API bool omf_route_on(int index, void* torchs_kernel) {
  RouteSlot& slot = route_slots[index];
  __atomic_store_n(&slot.torchs_kernel, torchs_kernel, __ATOMIC_RELAXED);
  if (__atomic_exchange_n(&slot.is_resting, false, __ATOMIC_RELAXED)) return true;
  const auto kernel = slot_kernels(std::make_index_sequence<kRouteSlots>())[index];
  const std::string space = slot.overload.substr(0, slot.overload.find(':'));
  return !aoti_torch_library_init_impl(space.c_str(), "CPU", __FILE__, __LINE__,
                                       &slot.registration) &&
         !torch_library_impl(slot.registration, slot.overload.c_str(), kernel, TORCH_ABI_VERSION);
}

OMF_ROUTE_API void omf_route_off(int index) {
  RouteSlot& slot = route_slots[index];
  if (slot.backward_pass) return __atomic_store_n(&slot.is_resting, true, __ATOMIC_RELAXED);
  aoti_torch_delete_library_object(std::exchange(slot.registration, nullptr));
}

OMF_ROUTE_API void omf_route_pause(bool paused) { routes_paused = paused; }

#undef OMF_ROUTE_API

}  // namespace omf::engine
