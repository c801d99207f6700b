// Copies columns of B whose rows are not dense, so that they are.
#pragma once

#include "kernel/cpu_row.h"
#include "kernel/cpu_run.h"

namespace omf::op_matmul {

// Transposes a square of 16 bytes a side.
OMF_INLINE void transpose(Register<double, 16> (&x)[2]) {
  const Register<double, 16> first{x[0][0], x[1][0]}, second{x[0][1], x[1][1]};
  x[0] = first, x[1] = second;
}

OMF_INLINE void transpose(Register<float, 16> (&x)[4]) {
  using Four = Register<float, 16>;
  for (int round = 0; round < 2; ++round) {
    const Four a = x[0], b = x[1], c = x[2], d = x[3];
    x[0] = Four{a[0], c[0], a[1], c[1]}, x[1] = Four{a[2], c[2], a[3], c[3]};
    x[2] = Four{b[0], d[0], b[1], d[1]}, x[3] = Four{b[2], d[2], b[3], d[3]};
  }
}

// Gives `to` the two halves of each Row side by side, for `count` matrices.
template <class T, int kHalf>
__attribute__((noinline)) void pack(T* __restrict to, Matrices<const T> b, int64_t count,
                                    int64_t rows, int64_t second) {
  constexpr int kWidth = 2 * kHalf, kSide = 16 / sizeof(T);
  using Line = Register<T, 16>;
  const auto column = [&](int j) { return b.first + (j % kHalf + j / kHalf * second) * b.across; };
  if constexpr (kWidth >= kSide) {
    for (; b.down == 1 && rows >= kSide && count > 0; --count, b.first += b.step) {
#pragma GCC unroll 1
      for (int left = 0; left < kWidth; left += kSide) {
        for (int64_t next = 0; next < rows; next += kSide) {
          const int64_t top = std::min(next, rows - kSide);
          Line square[kSide];
          for (int j = 0; j < kSide; ++j) {
            const T* const from = kHalf < kSide ? column(j) : column(left) + j * b.across;
            square[j] = read<Line>(from + top);
          }
          transpose(square);
          for (int i = 0; i < kSide; ++i) write(to + (top + i) * kWidth + left, square[i]);
        }
      }
      to += rows * kWidth;
    }
  }
  for (; count > 0; --count, b.first += b.step) {
    for (int64_t i = 0; i < rows; ++i, to += kWidth) {
      for (int j = 0; j < kWidth; ++j) to[j] = column(j)[i * b.down];
    }
  }
}

}  // namespace omf::op_matmul
