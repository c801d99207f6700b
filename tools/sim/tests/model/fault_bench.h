// What the wrong kernels in faults.asc start from.
#pragma once

#include "driver.h"

// A queue each way, and a buffer whose first 256 floats are written and whose next 256 are not.
struct Bench {
  __aicore__ Bench(GM_ADDR in, GM_ADDR out) : x(global<float>(in)), y(global<float>(out)) {
    pipe.InitBuffer(inbox, 2, 1024);
    pipe.InitBuffer(outbox, 2, 1024);
    pipe.InitBuffer(scratch, 2048);
    t = scratch.Get<float>();
    fresh = t[256];
    bits = fresh.ReinterpretCast<uint8_t>();
    Duplicate(t, 0.0f, 256);
    PipeBarrier<PIPE_ALL>();
  }

  __aicore__ void send(const LocalTensor<float>& values, uint32_t count) {
    PipeBarrier<PIPE_ALL>();
    DataCopy(y, values, count);
  }

  TPipe pipe;
  TQue<TPosition::VECIN, 1> inbox;
  TQue<TPosition::VECOUT, 1> outbox;
  TBuf<TPosition::VECCALC> scratch, extra;
  GlobalTensor<float> x, y;
  LocalTensor<float> t, fresh;
  LocalTensor<uint8_t> bits;
};

#define WRONG_ON(name, blocks, ...)        \
  struct name##_bench : Bench {            \
    using Bench::Bench;                    \
    __aicore__ void run() { __VA_ARGS__; } \
  };                                       \
  KERNEL(name, blocks) { name##_bench(in, out).run(); }
#define WRONG(name, ...) WRONG_ON(name, 1, __VA_ARGS__)

namespace helpers {
template <class T>
__aicore__ T peek(const LocalTensor<T>& tensor, DataCopyParams = {}) {
  return tensor.GetValue(0);
}

struct Doubler {
  __aicore__ Doubler(const LocalTensor<float>& tensor);
  __aicore__ inline void once();
  LocalTensor<float> t;
};
__aicore__ void Doubler::once() { Add(t, t, t, 8); }
__aicore__ Doubler::Doubler(const LocalTensor<float>& tensor) : t{tensor} {
  once();
  once();
}

struct Peeker {
  __aicore__ float once();
  LocalTensor<float> t;
};
__aicore__ float Peeker::once() { return t.GetValue(0); }
__aicore__ float operator*(const Peeker& peeker) { return peeker.t.GetValue(0); }
}  // namespace helpers
