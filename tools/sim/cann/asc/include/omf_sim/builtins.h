// What the vendor's compiler knows without any header: keywords, scalar types and the launch.
#pragma once

#include "omf_sim/model.h"

// A front end that checks device code may define these first, as attributes.
#ifndef __aicore__
#define __aicore__
#endif
#ifndef __global__
#define __global__
#endif
#ifndef __vector__
#define __vector__
#endif
#ifndef __host__
#define __host__
#endif
#ifndef __gm__
#define __gm__
#endif
#define __ubuf__
#define __mix__(...)
#define __schedmode__(...)
#ifndef OMF_SIM_AUTO_SYNC
#define OMF_SIM_AUTO_SYNC 1
#endif

struct half {
  half() = default;
  __host__ __aicore__ half(float value) : bits_(omf_sim::narrow(omf_sim::Type::kHalf, value)) {}
  __host__ __aicore__ operator float() const { return omf_sim::widen(omf_sim::Type::kHalf, bits_); }
  __aicore__ half& operator+=(half other) { return *this = *this + other; }
  __aicore__ half& operator-=(half other) { return *this = *this - other; }
  __aicore__ half& operator*=(half other) { return *this = *this * other; }
  __aicore__ half& operator/=(half other) { return *this = *this / other; }

 private:
  uint16_t bits_;
};

struct bfloat16_t {
  bfloat16_t() = default;
  __aicore__ bfloat16_t(float value) : bits_(omf_sim::narrow(omf_sim::Type::kBfloat, value)) {}
#if __NPU_ARCH__ == 3510
  __aicore__ operator float() const { return omf_sim::widen(omf_sim::Type::kBfloat, bits_); }
#endif

 private:
  uint16_t bits_;
};

enum pipe_t { PIPE_S, PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };  // in omf_sim::Pipe's order
// clang-format off
enum event_t {
  EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7
};
// clang-format on

namespace omf_sim {

struct BlockIndex {
  __aicore__ operator int64_t() const { return block_index(); }
};

// The compiler wrapper puts one at the top of each device function that is not inline.
class OutOfLine {
 public:
  explicit OutOfLine(const char* name) : outer_(enter_function(name)) {}
  ~OutOfLine() { enter_function(outer_); }

 private:
  const char* outer_;
};

template <auto Kernel>
const char* signature_of() {
  return __PRETTY_FUNCTION__;
}

template <class T>
const void* pointer_argument(T* const& argument) {
  return argument;
}
template <class T>
const void* pointer_argument(const T&) {
  return nullptr;
}

template <class T>
constexpr bool kPassesByValue = __is_trivially_copyable(T) && __is_standard_layout(T);

// A kernel may share its name with functions that return a value, such as the C library's abs.
template <class... Arguments>
constexpr auto kernel_among(void (*overloads)(Arguments...)) {
  return overloads;
}

// The compiler wrapper turns a launch of `kernel` into Launcher<kernel>(configuration)(arguments).
template <auto Kernel, int Arch = __NPU_ARCH__, class Signature = decltype(Kernel)>
class Launcher;

template <auto Kernel, int Arch, class... Arguments>
class Launcher<Kernel, Arch, void (*)(Arguments...)> {
  static_assert((kPassesByValue<Arguments> && ...),
                "a kernel takes only scalars, pointers and plain structs, by value");

 public:
  Launcher(int64_t blocks, int dynamic_bytes = 0, void* stream = nullptr)
      : launch_{signature_of<Kernel>(), Arch, OMF_SIM_AUTO_SYNC, blocks, dynamic_bytes, stream} {}
  Launcher(int64_t blocks, decltype(nullptr), void* stream = nullptr)
      : Launcher(blocks, 0, stream) {}

  void operator()(Arguments... arguments) const {
    const auto closure = [=] { Kernel(arguments...); };
    const auto run = [](const void* copy) { (*static_cast<decltype(&closure)>(copy))(); };
    const void* const pointers[] = {pointer_argument(arguments)..., nullptr};
    launch(launch_, run, &closure, sizeof closure, pointers, sizeof...(Arguments));
  }

 private:
  Launch launch_;
};

}  // namespace omf_sim

constexpr omf_sim::BlockIndex block_idx;
