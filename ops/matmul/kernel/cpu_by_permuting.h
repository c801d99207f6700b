// For the smallest shapes, with AVX-512: A and B lie in registers as they do in memory, and each
// lane of C picks its factors from there. So any layout costs the same, and lanes are seldom idle.
#pragma once

#include "kernel/cpu_row.h"
#include "kernel/cpu_run.h"

#if defined(__AVX512F__)
namespace omf::op_matmul {

OMF_INLINE simd::F32 load_masked(const float* from, uint32_t mask) {
  return _mm512_maskz_loadu_ps(__mmask16(mask), from);
}
OMF_INLINE simd::F64 load_masked(const double* from, uint32_t mask) {
  return _mm512_maskz_loadu_pd(__mmask8(mask), from);
}
OMF_INLINE void store_masked(float* to, uint32_t mask, simd::F32 x) {
  _mm512_mask_storeu_ps(to, __mmask16(mask), x);
}
OMF_INLINE void store_masked(double* to, uint32_t mask, simd::F64 x) {
  _mm512_mask_storeu_pd(to, __mmask8(mask), x);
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

// Returns how many of the products it has done: none, unless each matrix fits two registers.
template <class T>
int64_t multiply_by_permuting(const Run<T>& run) {
  constexpr int kRoom = 2 * kLanes<T>, kWorthSettingUp = 32;
  const auto fit = [&](int64_t count) {
    return std::max({span_of(run.a, run.m, run.k, count), span_of(run.b, run.k, run.n, count),
                     count * run.m * run.n}) <= kRoom;
  };
  if (run.count < kWorthSettingUp || !fit(1)) return 0;
  int64_t together = 1;
  while (fit(together + 1)) ++together;
  return together * run.m * run.n <= kLanes<T> ? multiply_together<T, 1>(run, together)
                                               : multiply_together<T, 2>(run, together);
}

}  // namespace omf::op_matmul
#endif
