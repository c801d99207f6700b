// What binding/unboxed.cpp calls: products that are scaled, added to, and stored in any layout.
#pragma once

#include "kernel/cpu_solver.h"

namespace omf::op_matmul {

// A row of entries, or several that follow each other. As in torch, each term is rounded.
template <class T>
OMF_INLINE void combine(const Update<T>& job, T* to, int64_t to_stride, const T* addend,
                        int64_t addend_stride, const T* __restrict products, int64_t count) {
  const T beta = job.beta, alpha = job.alpha;
  if (!addend) {
    for (int64_t j = 0; j < count; ++j) to[j * to_stride] = alpha * products[j];
    return;
  }
#pragma GCC ivdep
  for (int64_t j = 0; j < count; ++j) {
    to[j * to_stride] = beta * addend[j * addend_stride] + alpha * products[j];
  }
}

template <class T>
void store(const Update<T> job, const T* products) {
  const int64_t m = job.products.m, n = job.products.n, size = m * n, count = job.products.count;
  const Matrices<T> to = job.to;
  const Matrices<const T> addend = job.addend;
  const bool are_flat = to.are_flat(m, n) && (!addend.first || addend.are_flat(m, n));
  if (are_flat && to.step == size && (!addend.first || addend.step == size)) {
    return combine(job, to.first, 1, addend.first, 1, products, count * size);
  }
  for (int64_t index = 0; index < count; ++index, products += size) {
    T* const own = to.after(index).first;
    const T* const added = addend.after(index).first;
    if (are_flat) combine(job, own, 1, added, 1, products, size);
    for (int64_t i = 0; !are_flat && i < m; ++i) {
      combine(job, own + i * to.down, to.across, added + i * addend.down, addend.across,
              products + i * n, n);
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
