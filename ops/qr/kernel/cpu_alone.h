// The CPU's blocks for a problem that is alone. An entry is one number, a value is that number in
// every lane, and block.h's operations run their lanes along the rows.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "kernel/choice.h"
#include "omf/matrix/block.h"
#include "omf/matrix/cpu_lanes.h"

namespace omf::op_qr {

template <class T>
using Number = matrix::SolverLanes<T>;

template <class T>
OMF_INLINE T number_in(const Number<T>& value) {
  return value.registers[0][0];
}

template <class T>
struct AlonePlace {
  using Value = Number<T>;
  T* entry;

  OMF_INLINE AlonePlace operator+(int32_t entries) const { return {entry + entries}; }
  OMF_INLINE Value load() const { return *entry; }
  OMF_INLINE void store(const Value& value) const { *entry = number_in<T>(value); }
};

template <class T>
using AloneBlock = matrix::Block<AlonePlace<T>>;

// A cache line of entries, whatever the registers, so that every machine sums in one order.
template <class T>
using Run = Lanes<T, 64 / simd::kBytes>;

namespace detail {

template <class T, int kBytes>
OMF_INLINE T fold_register(typename simd::Register<T, kBytes>::Values x, const auto& merge) {
  if constexpr (kBytes == 2 * sizeof(T)) {
    return merge(x[0], x[1]);
  } else {
    typename simd::Register<T, kBytes / 2>::Values halves[2];
    std::memcpy(halves, &x, kBytes);
    return fold_register<T, kBytes / 2>(merge(halves[0], halves[1]), merge);
  }
}

template <class T>
OMF_INLINE T fold_run(Run<T> x, const auto& merge) {
  for (int half = Run<T>::kRegisters / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; ++i) x.registers[i] = merge(x.registers[i], x.registers[i + half]);
  }
  return fold_register<T, simd::kBytes>(x.registers[0], merge);
}

template <class T>
OMF_INLINE T sum_of(const Run<T>& x) {
  return fold_run<T>(x, [](auto a, auto b) { return a + b; });
}

// The aligned runs that hold `count` adjacent entries. They start `lead` entries earlier.
template <class T>
struct Runs {
  static constexpr int32_t kSize = Run<T>::kSize;
  int32_t lead, count;

  OMF_INLINE Runs(const T* first, int32_t count)
      : lead(int32_t(reinterpret_cast<uintptr_t>(first) / sizeof(T) % kSize)), count(count) {}

  // Which lanes of the run at this entry lie among them.
  OMF_INLINE auto inside(int32_t at) const {
    static constexpr T kPlaces[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Run<T> places = Run<T>::load(kPlaces);
    return (places >= T(-at)) & (places < T(count - at));
  }

  // Calls f(entry, pick) on each, where pick(x, y) is x in those lanes and y in the others.
  OMF_INLINE void for_each(const auto& f) const {
    int32_t at = -lead;
    const auto edge = [&](const Run<T>& x, const Run<T>& y) { return select(inside(at), x, y); };
    f(at, edge);
    for (at += kSize; at + kSize <= count; at += kSize) {
      f(at, [](const Run<T>& x, const Run<T>&) { return x; });
    }
    if (at < count) f(at, edge);
  }
};

// Each entry x of row i becomes change(x, the entry of `other` in its place, i).
template <class T>
OMF_INLINE void update(const AloneBlock<T> a, const AloneBlock<T> other, const auto& change) {
  for (int32_t i = 0; a.columns > 0 && i < a.rows; ++i) {
    T* const row = a.place(i).entry;
    const T* const given = other.place(i).entry;
    if (a.across != 1 || other.across != 1 || a.columns == 1) {
      for (int32_t j = 0; j < a.columns; ++j) {
        a.set(i, j, change(a(i, j), other(i, j), i));
      }
      continue;
    }
    Runs<T>(row, a.columns).for_each([&](int32_t at, const auto& pick) {
      const Run<T> x = Run<T>::load(row + at);
      pick(change(x, Run<T>::load(given + at), i), x).store(row + at);
    });
  }
}

}  // namespace detail

template <class T>
OMF_SELDOM void fill(const AloneBlock<T> a, std::type_identity_t<T> value) {
  detail::update(a, a, [&]<class V>(const V&, const V&, int32_t) { return V(value); });
}

template <class T>
OMF_SELDOM void copy(const AloneBlock<T> to, const AloneBlock<T> from) {
  detail::update(to, from, [](const auto&, const auto& y, int32_t) { return y; });
}

template <class T>
OMF_INLINE void add(const AloneBlock<T> a, const Number<T>& value) {
  detail::update(a, a,
                 [&](const auto& x, const auto&, int32_t) { return x + number_in<T>(value); });
}

template <class T>
OMF_SELDOM void multiply(const AloneBlock<T> a, const Number<T> value) {
  detail::update(a, a,
                 [&](const auto& x, const auto&, int32_t) { return x * number_in<T>(value); });
}

template <class T>
OMF_SELDOM void divide(const AloneBlock<T> a, const Number<T> value) {
  detail::update(a, a,
                 [&](const auto& x, const auto&, int32_t) { return x / number_in<T>(value); });
}

template <class T>
OMF_SELDOM void subtract_outer(const AloneBlock<T> a, const AloneBlock<T> column,
                               const AloneBlock<T> row) {
  detail::update(a, {row.first, a.rows, a.columns, 0, row.across},
                 [&]<class V>(const V& x, const V& y, int32_t i) {
                   return fma(V(-*column.place(i).entry), y, x);
                 });
}

template <class T>
OMF_INLINE Number<T> dot(const AloneBlock<T> x, const AloneBlock<T> y) {
  if (x.across != 1 || y.across != 1) {
    Number<T> sum(0);
    for (int32_t j = 0; j < x.columns; ++j) sum = fma(x(0, j), y(0, j), sum);
    return sum;
  }
  Run<T> sums(0);
  detail::Runs<T>(x.first.entry, x.columns).for_each([&](int32_t at, const auto& pick) {
    sums =
        pick(fma(Run<T>::load(x.first.entry + at), Run<T>::load(y.first.entry + at), sums), sums);
  });
  return detail::sum_of<T>(sums);
}

template <class T>
OMF_SELDOM void weigh_rows(const AloneBlock<T> y, const AloneBlock<T> x, const AloneBlock<T> a) {
  for (int32_t j = 0; j < a.columns; ++j) y.set(0, j, dot(x, a.column(j).transposed()));
}

// Of rows whose entries are adjacent.
template <class T>
OMF_SELDOM Number<T> largest(const AloneBlock<T> a) {
  Run<T> top(0);
  for (int32_t i = 0; i < a.rows; ++i) {
    const T* const row = a.place(i).entry;
    detail::Runs<T>(row, a.columns).for_each([&](int32_t at, const auto& pick) {
      top = max(top, pick(abs(Run<T>::load(row + at)), T(0)));
    });
  }
  return detail::fold_run<T>(top, [](auto x, auto y) { return x > y ? x : y; });
}

template <class T>
OMF_INLINE void swap_rows(const AloneBlock<T> a, int32_t k, const Number<T>& other, int32_t first) {
  const auto i = int32_t(number_in<T>(other));
  if (i >= first)
    std::swap_ranges(a.place(k).entry, a.place(k).entry + a.columns, a.place(i).entry);
}

template <class T>
OMF_INLINE Number<T> place_of_size(const AloneBlock<T> row, const Number<T>& size) {
  const T *const first = row.first.entry, wanted = number_in<T>(size);
  return T(std::find_if(first, first + row.columns, [&](T x) { return std::abs(x) == wanted; }) -
           first);
}

template <class T>
OMF_INLINE void swap_columns(const AloneBlock<T> a, const Number<T>& other) {
  const auto j = int32_t(number_in<T>(other));
  for (int32_t i = 0; i < a.rows; ++i) std::swap(*a.place(i).entry, *a.place(i, j).entry);
}

namespace detail {

// Several rows share the loads of v, and hide each other's sums.
template <int kRows, class T>
OMF_INLINE void reflect_rows(T* rows, int64_t down, const T* v, const Runs<T> runs, T weight) {
  Run<T> sums[kRows];
  for (Run<T>& sum : sums) sum = T(0);
  runs.for_each([&](int32_t at, const auto& pick) {
    const Run<T> own = Run<T>::load(v + at);
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      sums[i] = pick(fma(own, Run<T>::load(rows + i * down + at), sums[i]), sums[i]);
    }
  });
#pragma GCC unroll 4
  for (int i = 0; i < kRows; ++i) sums[i] = sum_of<T>(sums[i]) * -weight;
  runs.for_each([&](int32_t at, const auto& pick) {
    const Run<T> own = Run<T>::load(v + at);
#pragma GCC unroll 4
    for (int i = 0; i < kRows; ++i) {
      const Run<T> x = Run<T>::load(rows + i * down + at);
      pick(fma(sums[i], own, x), x).store(rows + i * down + at);
    }
  });
}

}  // namespace detail

// It replaces householder.h's.
template <class T>
OMF_SELDOM void reflect(const AloneBlock<T>& a, const AloneBlock<T>& v, const Number<T>& weight,
                        const AloneBlock<T>&) {
  constexpr int kRows = Run<T>::kRegisters > 2 ? 2 : 4;
  const detail::Runs<T> runs(a.first.entry, a.columns);
  int32_t i = 0;
  for (; i + kRows <= a.rows; i += kRows) {
    detail::reflect_rows<kRows>(a.place(i).entry, a.down, v.first.entry, runs,
                                number_in<T>(weight));
  }
  for (; i < a.rows; ++i) {
    detail::reflect_rows<1>(a.place(i).entry, a.down, v.first.entry, runs, number_in<T>(weight));
  }
}

}  // namespace omf::op_qr
