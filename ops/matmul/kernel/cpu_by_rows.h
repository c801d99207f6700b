// For any shape: a row of C is the sum of B's rows, weighed by A's entries.
#pragma once

#include <array>

#include "declared/names.h"
#include "kernel/cpu_packing.h"
#include "kernel/cpu_run.h"

namespace omf::op_matmul {

// One Row's width of C, kRows rows at a time. The last such block overlaps the one before it.
template <class T, int kHalf, int kRows>
void multiply_strip(const Run<T>& given, int64_t b_second, int64_t c_second) {
  using Sums = Row<T, kHalf>;
  Run<T> run = given;  // which no store can change
  const auto block = [&](const T* a, T* c) __attribute__((always_inline)) {
    const T* b = run.b.first;
    Sums sums[kRows] = {};
    int64_t left = run.k;
    do {
      const Sums row = Sums::load(b, b_second);
#pragma GCC unroll 8
      for (int i = 0; i < kRows; ++i) sums[i].add_multiple(a[i * run.a.down], row);
      a += run.a.across, b += run.b.down;
    } while (--left > 0);
#pragma GCC unroll 8
    for (int i = 0; i < kRows; ++i, c += run.n) sums[i].store(c, c_second);
  };
  if (run.m == kRows) {
    for (; run.count > 0; run = run.after(1)) block(run.a.first, run.c);
  }
  for (; run.count > 0; run = run.after(1)) {
    for (int64_t next = 0; next < run.m; next += kRows) {
      const int64_t top = std::min(next, run.m - kRows);
      block(run.a.first + top * run.a.down, run.c + top * run.n);
    }
  }
}

// The fewest blocks whose sums fit the registers, and the least height that makes so few.
template <class T, int kHalf>
auto multiplier_for(int m) {
  constexpr bool kHas32Registers = simd::kBytes == 64 || (simd::kBytes == 16 && simd::kFused);
  constexpr int kMaxRows = kHas32Registers || Row<T, kHalf>::kRegisters == 1 ? 8 : 6;
  static constexpr auto kAll = []<int... kLess>(std::integer_sequence<int, kLess...>) {
    return std::array{multiply_strip<T, kHalf, kLess + 1>...};
  }(std::make_integer_sequence<int, kMaxRows>());
  return kAll[(m - 1) / ((m + kMaxRows - 1) / kMaxRows)];
}

// In the narrowest Row that holds a row of C, or else in strips of the widest.
template <class T, int kHalf = 1>
void multiply_by_rows(Run<T> run) {
  constexpr int kWidth = 2 * kHalf;
  if constexpr (kHalf * sizeof(T) < simd::kBytes) {
    if (run.n > kWidth) return multiply_by_rows<T, kWidth>(run);
  }
  const auto multiply = multiplier_for<T, kHalf>(int(run.m));
  const int64_t width = std::min<int64_t>(run.n, kWidth), second = width - kHalf;
  const bool is_dense = run.b.across == 1 || run.n == 1;
  if (is_dense && width == run.n) return multiply(run, second, second);

  // Few products at a time, which stay in the first cache from one pass to the next.
  constexpr int kRoom = std::max<int>(kMaxLongSide * kWidth, 2048 / sizeof(T));
  alignas(64) T room[kRoom];
  const int64_t size = run.k * kWidth, step = run.b.step == 0 ? 0 : size;
  const int64_t most = step == 0 && width == run.n ? run.count : kRoom / size;
  for (; run.count > 0; run = run.after(std::min(most, run.count))) {
    for (int64_t next = 0; next < run.n; next += width) {
      const int64_t column = std::min(next, run.n - width);
      Run<T> strip = run;
      strip.count = std::min(most, run.count);
      strip.b.first += column * run.b.across, strip.c += column;
      if (!is_dense) {
        pack<T, kHalf>(room, strip.b, step == 0 ? 1 : strip.count, run.k, second);
        strip.b = {room, kWidth, 1, step};
      }
      multiply(strip, is_dense ? second : kHalf, second);
    }
  }
}

}  // namespace omf::op_matmul
