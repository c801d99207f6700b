// Kernels that apply a few calls to each tile of their input.
#pragma once

#include "driver.h"

constexpr uint32_t kTile = 1024;

// The input is three arrays of n floats. `compute` sees tiles of the first two as `a` and `b`, and
// overwrites the third, `d`, which is then written out.
template <class Compute>
__aicore__ inline void each_tile(GM_ADDR in, GM_ADDR out, uint32_t n, Compute compute) {
  LocalMemAllocator<> memory;
  LocalTensor<float> tiles[4];
  for (auto& tile : tiles) tile = memory.Alloc<float, kTile>();
  for (uint32_t at = 0; at < n; at += kTile) {
    for (int i = 0; i < 3; ++i) DataCopy(tiles[i], global<float>(in)[i * n + at], kTile);
    PipeBarrier<PIPE_ALL>();
    compute(tiles[0], tiles[1], tiles[2], tiles[3]);
    PipeBarrier<PIPE_ALL>();
    DataCopy(global<float>(out)[at], tiles[2], kTile);
    PipeBarrier<PIPE_ALL>();
  }
}

using Floats = const LocalTensor<float>&;

#define VALUE(name, ...)                                                         \
  KERNEL(name, 1) {                                                              \
    each_tile(in, out, n,                                                        \
              []([[maybe_unused]] Floats a, [[maybe_unused]] Floats b, Floats d, \
                 [[maybe_unused]] Floats work) __aicore__ { __VA_ARGS__; });     \
  }

template <class T>
__aicore__ inline LocalTensor<T> as(Floats tensor) {
  return tensor.ReinterpretCast<T>();
}
