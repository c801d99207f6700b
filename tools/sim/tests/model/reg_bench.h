// Runs one vector function on 1 KiB of input, `x`, and 1 KiB of output, `y`, which starts as zeros.
// `fresh` is 1 KiB that nothing has written.
#pragma once

#include "driver.h"

using namespace AscendC::Reg;

template <class T>
struct Bench {
  using Lanes = RegTensor<T>;
  static constexpr int kLanes = 256 / sizeof(T);

  // a, b and d are x's first three quarters, and the fourth starts with the bits of `some`.
  __simd_callee__ Bench(__ubuf__ T* x, __ubuf__ T* y, __ubuf__ T* fresh)
      : x(x), y(y), fresh(fresh) {
    LoadAlign(a, x);
    LoadAlign(b, x + kLanes);
    LoadAlign(d, x + 2 * kLanes);
    LoadAlign(some, x + 3 * kLanes);
  }

  // These append to y.
  template <class U>
  __simd_callee__ void put(RegTensor<U>& value) {
    StoreAlign(reinterpret_cast<__ubuf__ U*>(y), value, all);
    y += kLanes;
  }
  __simd_callee__ void put(MaskReg mask) {
    StoreAlign<T, PostLiteral::POST_MODE_UPDATE>(y, mask, 32);
  }

  __ubuf__ T *x, *y, *fresh;
  Lanes a, b, d;
  MaskReg some, m, all = CreateMask<uint8_t>();
};

template <class U, class T>
__simd_callee__ inline RegTensor<U>& as(RegTensor<T>& value) {
  return reinterpret_cast<RegTensor<U>&>(value);
}

template <class B, class T>
__simd_vf__ inline void run_bench(__ubuf__ T* x, __ubuf__ T* y, __ubuf__ T* fresh) {
  B(x, y, fresh).run();
}

template <class T>
__aicore__ inline __ubuf__ T* pointer(const LocalTensor<uint8_t>& tensor) {
  return reinterpret_cast<__ubuf__ T*>(tensor.GetPhyAddr());
}

// With n = 1, each cast chooses its own saturation.
template <class B, class T>
__aicore__ inline void on_bench(GM_ADDR in, GM_ADDR out, uint32_t n) {
  LocalMemAllocator<> memory;
  const auto x = memory.Alloc<uint8_t, 1024>(), y = memory.Alloc<uint8_t, 1024>();
  const auto fresh = memory.Alloc<uint8_t, 1024>();
  DataCopy(x, global<uint8_t>(in), 1024);
  DataCopy(y, global<uint8_t>(out), 1024);
  SetVectorMask<half>(0x8000000000000001, 0x0123456789abcdef);
  PipeBarrier<PIPE_ALL>();
  SetCtrlSpr<60, 60>(n != 1);
  asc_vf_call<run_bench<B, T>>(pointer<T>(x), pointer<T>(y), pointer<T>(fresh));
  SetCtrlSpr<60, 60>(1);
  ResetMask();
  PipeBarrier<PIPE_ALL>();
  DataCopy(global<uint8_t>(out), y, 1024);
}

#define VF(name, T, ...)                        \
  struct name##_bench : Bench<T> {              \
    using Bench::Bench;                         \
    __simd_callee__ void run() { __VA_ARGS__; } \
  };                                            \
  KERNEL(name##_vf, 1) { on_bench<name##_bench, T>(in, out, n); }
