// For the smallest shapes, with AVX-512: A and B lie in registers as they do in memory, and each
// lane of C picks its factors from there. So any layout costs the same, and lanes are seldom idle.
#pragma once

#include <array>

#include "kernel/cpu_row.h"
#include "kernel/cpu_run.h"
#include "omf/cpu/masked.h"

#if defined(__AVX512F__)
namespace omf::op_matmul {

using simd::load_masked;
using simd::store_masked;

// GCC 12 takes the unused operand inside the unmasked forms of these two for a mistake.
OMF_INLINE simd::F32 picked(simd::F32 x, simd::U32 places) {
  return _mm512_maskz_permutexvar_ps(0xffff, simd::bit_cast<__m512i>(places), x);
}
OMF_INLINE simd::F64 picked(simd::F64 x, simd::U64 places) {
  return _mm512_maskz_permutexvar_pd(0xff, simd::bit_cast<__m512i>(places), x);
}
OMF_INLINE simd::F32 picked(simd::F32 low, simd::F32 high, simd::U32 places) {
  return _mm512_permutex2var_ps(low, simd::bit_cast<__m512i>(places), high);
}
OMF_INLINE simd::F64 picked(simd::F64 low, simd::F64 high, simd::U64 places) {
  return _mm512_permutex2var_pd(low, simd::bit_cast<__m512i>(places), high);
}

template <class T>
constexpr int kLanes = simd::kBytes / sizeof(T);

// The elements from the first of A's or B's to the last, in `count` products.
template <class T>
int64_t span_of(const Matrices<const T>& x, int64_t rows, int64_t columns, int64_t count) {
  return (count - 1) * x.step + (rows - 1) * x.down + (columns - 1) * x.across + 1;
}

inline uint32_t low_bits(int64_t count) { return uint32_t((uint64_t{1} << count) - 1); }

// Masked accesses do not start the processor's own prefetching, at least on Zen 5.
template <int kLines>
OMF_INLINE void prefetch_beyond(const void* place) {
  constexpr int kLine = 64, kLinesAhead = 32;
  for (int line = kLinesAhead; line < kLinesAhead + kLines; ++line) {
    __builtin_prefetch(static_cast<const char*>(place) + line * kLine);
  }
}

// `together` products at a time, whose results fill kResults registers. Returns how many it did.
template <class T, int kResults>
int64_t multiply_together(const Run<T> run, int64_t together) {
  using Values = Register<T, simd::kBytes>;
  using Places = typename simd::Register<T>::Bits;
  using Word = typename simd::Register<T>::Word;
  Places in_a[kResults] = {}, in_b[kResults] = {};
  int entries = 0;
  for (int64_t index = 0; index < together; ++index) {
    for (int64_t i = 0; i < run.m; ++i) {
      for (int64_t j = 0; j < run.n; ++j, ++entries) {
        in_a[entries / kLanes<T>][entries % kLanes<T>] = Word(index * run.a.step + i * run.a.down);
        in_b[entries / kLanes<T>][entries % kLanes<T>] =
            Word(index * run.b.step + j * run.b.across);
      }
    }
  }
  const uint32_t of_a = low_bits(span_of(run.a, run.m, run.k, together));
  const uint32_t of_b = low_bits(span_of(run.b, run.k, run.n, together)), of_c = low_bits(entries);
  const Places across = Places{} + Word(run.a.across), down = Places{} + Word(run.b.down);
  const T *a = run.a.first, *b = run.b.first;
  T* c = run.c;
  for (int64_t turns = run.count / together; turns > 0; --turns) {
    prefetch_beyond<2>(a), prefetch_beyond<2>(b), prefetch_beyond<kResults>(c);
    const Values a0 = load_masked(a, of_a), a1 = load_masked(a + kLanes<T>, of_a >> kLanes<T>);
    const Values b0 = load_masked(b, of_b), b1 = load_masked(b + kLanes<T>, of_b >> kLanes<T>);
#pragma GCC unroll 2
    for (int r = 0; r < kResults; ++r) {
      Values sums{};
      Places left = in_a[r], right = in_b[r];
      for (int64_t k = run.k; k > 0; --k, left += across, right += down) {
        sums = fma(picked(a0, a1, left), picked(b0, b1, right), sums);
      }
      store_masked(c + r * kLanes<T>, of_c >> r * kLanes<T>, sums);
    }
    a += together * run.a.step, b += together * run.b.step, c += entries;
  }
  return run.count / together * together;
}

// One product at a time, whose B lies in four registers. Each of C's kResults registers has `rows`
// of its rows, and the last overlaps the one before it.
template <class T, int kResults>
void multiply_singly(Run<T> run, int64_t rows) {
  using Values = Register<T, simd::kBytes>;
  using Places = typename simd::Register<T>::Bits;
  using Word = typename simd::Register<T>::Word;
  constexpr int kSize = kLanes<T>;
  Places in_a{}, in_b{};
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < run.n; ++j) {
      in_a[i * run.n + j] = Word(i * run.a.down), in_b[i * run.n + j] = Word(j * run.b.across);
    }
  }
  const uint32_t of_a = low_bits(span_of(run.a, rows, run.k, 1)), of_c = low_bits(rows * run.n);
  const uint64_t of_b = ~uint64_t{0} >> (64 - span_of(run.b, run.k, run.n, 1));
  const Places across = Places{} + Word(run.a.across), down = Places{} + Word(run.b.down);
  const auto top = [&](int r) { return r + 1 < kResults ? r * rows : run.m - rows; };
  for (; run.count > 0; run = run.after(1)) {
    prefetch_beyond<kResults>(run.a.first), prefetch_beyond<kResults>(run.c);
    prefetch_beyond<4>(run.b.first);
    Values a[kResults], b[4], sums[kResults] = {};
    for (int r = 0; r < kResults; ++r) a[r] = load_masked(run.a.first + top(r) * run.a.down, of_a);
    for (int q = 0; q < 4; ++q) b[q] = load_masked(run.b.first + q * kSize, of_b >> q * kSize);
    Places left = in_a, right = in_b;
    for (int64_t k = run.k; k > 0; --k, left += across, right += down) {
      const Values row = right < 2 * kSize ? picked(b[0], b[1], right) : picked(b[2], b[3], right);
      for (int r = 0; r < kResults; ++r) sums[r] = fma(picked(a[r], left), row, sums[r]);
    }
    for (int r = 0; r < kResults; ++r) store_masked(run.c + top(r) * run.n, of_c, sums[r]);
  }
}

// Where B would otherwise have to be packed.
template <class T>
bool multiply_singly_if_they_fit(const Run<T>& run) {
  if (run.b.across == 1 || run.n == 1 || span_of(run.b, run.k, run.n, 1) > 4 * kLanes<T>) {
    return false;
  }
  int64_t rows = std::min(run.m, kLanes<T> / run.n);
  while (rows > 0 && span_of(run.a, rows, run.k, 1) > kLanes<T>) --rows;
  constexpr std::array kAll{multiply_singly<T, 1>, multiply_singly<T, 2>, multiply_singly<T, 3>,
                            multiply_singly<T, 4>, multiply_singly<T, 5>};
  if (rows * std::ssize(kAll) < run.m) return false;
  kAll[(run.m - 1) / rows](run, rows);
  return true;
}

// Returns how many of the products it has done, which may be none.
template <class T>
int64_t multiply_by_permuting(const Run<T>& run) {
  constexpr int kRoom = 2 * kLanes<T>, kWorthSettingUp = 32;
  const auto fit = [&](int64_t count) {
    return std::max({span_of(run.a, run.m, run.k, count), span_of(run.b, run.k, run.n, count),
                     count * run.m * run.n}) <= kRoom;
  };
  if (run.count < kWorthSettingUp) return 0;
  if (!fit(1)) return multiply_singly_if_they_fit(run) ? run.count : 0;
  int64_t together = 1;
  while (fit(together + 1)) ++together;
  return together * run.m * run.n <= kLanes<T> ? multiply_together<T, 1>(run, together)
                                               : multiply_together<T, 2>(run, together);
}

}  // namespace omf::op_matmul
#endif
