// What binding/unboxed.cpp calls: products that are scaled, added to, and stored in any layout.
#pragma once

#include "kernel/cpu_solver.h"

namespace omf::op_matmul {

// A line of entries, each `stride` after the last.
template <class T>
struct Line {
  T* first;
  int64_t stride;

  T& operator[](int64_t i) const { return first[i * stride]; }
};

// As in torch, each term is rounded.
template <class T>
OMF_INLINE void combine(const Update<T>& job, Line<T> to, Line<const T> addend,
                        Line<const T> products, int64_t count) {
  const T beta = job.beta, alpha = job.alpha;
  if (!addend.first) {
    for (int64_t j = 0; j < count; ++j) to[j] = alpha * products[j];
    return;
  }
#pragma GCC ivdep
  for (int64_t j = 0; j < count; ++j) to[j] = beta * addend[j] + alpha * products[j];
}

// Along the longest lines that the layouts allow. Short rows would be all overhead, so there a line
// is one entry of every product.
template <class T>
void store(const Update<T> job, const T* products) {
  constexpr int64_t kLongRow = 8;
  const int64_t m = job.products.m, n = job.products.n, size = m * n, count = job.products.count;
  const Matrices<T> to = job.to;
  const Matrices<const T> addend = job.addend;
  const bool are_flat = to.are_flat(m, n) && (!addend.first || addend.are_flat(m, n));
  if (are_flat && to.step == size && (!addend.first || addend.step == size)) {
    return combine<T>(job, {to.first, 1}, {addend.first, 1}, {products, 1}, count * size);
  }
  const bool by_rows = n >= std::min(kLongRow, count);
  for (int64_t outer = 0; outer < (by_rows ? count : n); ++outer) {
    T* const own = to.first + outer * (by_rows ? to.step : to.across);
    const T* const added = addend.first + outer * (by_rows ? addend.step : addend.across);
    for (int64_t i = 0; i < m; ++i) {
      if (by_rows) {
        combine<T>(job, {own + i * to.down, to.across}, {added + i * addend.down, addend.across},
                   {products + outer * size + i * n, 1}, n);
      } else {
        combine<T>(job, {own + i * to.down, to.step}, {added + i * addend.down, addend.step},
                   {products + outer + i * n, size}, count);
      }
    }
  }
}

template <class T>
void update(Update<T> job) {
  const int64_t m = job.products.m, n = job.products.n, size = m * n, count = job.products.count;
  const bool is_dense = job.to.are_flat(m, n) && (count == 1 || job.to.step == size);
  if (is_dense && !job.addend.first && job.alpha == 1) {
    job.products.c = job.to.first;
    return multiply(job.products);
  }
  constexpr int64_t kLargest = std::max(kMaxOrder * kMaxOrder, kMaxLongSide * kMaxShortSide);
  constexpr int64_t kRoom = std::max<int64_t>(kLargest, 8192 / sizeof(T));
  alignas(64) T products[kRoom], shared[kRoom];
  const int64_t most = std::min(count, kRoom / size);
  // One addend for all, such as a bias, is spread out once.
  const bool is_shared = job.addend.first && job.addend.step == 0 && count > most;
  for (int64_t at = 0; is_shared && at < most * size; ++at) {
    const Matrices<const T>& x = job.addend;
    shared[at] = at < size ? x.first[at / n * x.down + at % n * x.across] : shared[at - size];
  }
  for (int64_t begin = 0; begin < count; begin += most) {
    Update<T> part = job.part(begin, std::min(count, begin + most));
    if (is_shared) part.addend = {shared, n, 1, size};
    part.products.c = products;
    multiply(part.products);
    store(part, products);
  }
}

#define OMF_FOR_THE_BINDING extern "C" __attribute__((used, visibility("default"))) inline
OMF_FOR_THE_BINDING void omf_update_float32(const Update<float>& job) { update(job); }
OMF_FOR_THE_BINDING void omf_update_float64(const Update<double>& job) { update(job); }
#undef OMF_FOR_THE_BINDING

}  // namespace omf::op_matmul
