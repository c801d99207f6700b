// The CPU's operations on blocks that keep a span of a row in registers. Each entry takes
// its terms in the order in which subtract_outer would give them, and so gets the same bits.
#pragma once

#include <type_traits>

#include "omf/matrix/cpu_block.h"

namespace omf::matrix {
namespace detail {

// Eight registers of sums hide a multiplication's latency.
template <class V>
constexpr int kSpan = std::max(8 / V::kRegisters, 1);

// Calls f(first, a constant width) on spans of nearly equal width that make up `count`.
template <class V, class F>
OMF_INLINE void for_each_span(int32_t count, const F& f) {
  for (int32_t first = 0; first < count;) {
    const int32_t left = count - first;
    const int32_t width = left <= kSpan<V> ? left : std::min(kSpan<V>, (left + 1) / 2);
    [&]<int... kLess>(std::integer_sequence<int, kLess...>) __attribute__((always_inline)) {
      ((width == kLess + 1 && (f(first, std::integral_constant<int, kLess + 1>()), true)) || ...);
    }(std::make_integer_sequence<int, kSpan<V>>());
    first += width;
  }
}

// The row c becomes finish(c + x b) or, with kSubtracts, finish(c - x b).
template <int kWidth, bool kSubtracts, class V, class Finish>
OMF_INLINE void update_span(V* c, int64_t step, const CpuBlock<V>& x, const CpuBlock<V>& b,
                            const Finish& finish) {
  using Place = CpuPlace<V>;
  V sums[kWidth];
#pragma GCC unroll 8
  for (int j = 0; j < kWidth; ++j) sums[j] = Place{c + j * step}.load();
  V *weights = x.first.entry, *terms = b.first.entry;
  for (int32_t k = x.columns; k > 0; --k, weights += x.across, terms += b.down) {
    const V weight = kSubtracts ? -Place{weights}.load() : Place{weights}.load();
#pragma GCC unroll 8
    for (int j = 0; j < kWidth; ++j) {
      sums[j] = fma(weight, Place{terms + j * int64_t{b.across}}.load(), sums[j]);
    }
  }
#pragma GCC unroll 8
  for (int j = 0; j < kWidth; ++j) Place{c + j * step}.store(finish(sums[j]));
}

template <bool kSubtracts, class V>
__attribute__((noinline)) void update_in_spans(const CpuBlock<V>& c, const CpuBlock<V>& a,
                                               const CpuBlock<V>& b) {
  for_each_span<V>(c.columns, [&](int32_t j, auto width) __attribute__((always_inline)) {
    for (int32_t i = 0; i < c.rows; ++i) {
      update_span<width, kSubtracts>(c.place(i, j).entry, c.across, a.row(i), b.right_of(j - 1),
                                     [](const V& sum) { return sum; });
    }
  });
}

template <bool kSubtracts, class V>
OMF_INLINE void update_by_product(const CpuBlock<V>& c, const CpuBlock<V>& a,
                                  const CpuBlock<V>& b) {
  if (__builtin_constant_p(c.rows * c.columns * a.columns)) {
#pragma GCC unroll 4
    for (int32_t i = 0; i < c.rows; ++i) {
#pragma GCC unroll 4
      for (int32_t j = 0; j < c.columns; ++j) {
        V sum = c(i, j);
#pragma GCC unroll 4
        for (int32_t k = 0; k < a.columns; ++k) {
          sum = fma(kSubtracts ? -a(i, k) : a(i, k), b(k, j), sum);
        }
        c.set(i, j, sum);
      }
    }
    return;
  }
  if (a.columns == 0) return;
  c.rows > c.columns ? update_in_spans<kSubtracts>(c.transposed(), b.transposed(), a.transposed())
                     : update_in_spans<kSubtracts>(c, a, b);
}

template <class V>
OMF_INLINE CpuBlock<V> upside_down(const CpuBlock<V>& a) {
  return {a.place(a.rows - 1), a.rows, a.columns, -a.down, a.across};
}

template <class V>
__attribute__((noinline)) void substitute_in_spans(const CpuBlock<V> t, bool divides,
                                                   const CpuBlock<V> b) {
  for_each_span<V>(b.columns, [&](int32_t j, auto width) __attribute__((always_inline)) {
    const CpuBlock<V> span = b.right_of(j - 1);
    for (int32_t i = 0; i < t.rows; ++i) {
      const V pivot = t(i, i);
      update_span<width, true>(span.place(i).entry, b.across, {t.place(i), 1, i, 0, t.across}, span,
                               [&](const V& sum) { return divides ? sum / pivot : sum; });
    }
  });
}

constexpr int32_t kMaxUnrolled = 8;

// For a fixed order, at which a whole column stays in registers.
template <class V>
OMF_INLINE void substitute_by_columns(const CpuBlock<V> t, bool divides, const CpuBlock<V> b) {
  for (int32_t j = 0; j < b.columns; ++j) {
    V x[kMaxUnrolled];
    for (int32_t i = 0; i < t.rows; ++i) {
      V sum = b(i, j);
      for (int32_t k = 0; k < i; ++k) sum = fma(-t(i, k), x[k], sum);
      x[i] = divides ? sum / t(i, i) : sum;
      b.set(i, j, x[i]);
    }
  }
}

// Only the rows that some lane has chosen take part.
template <class V>
__attribute__((noinline)) void swap_in_spans(const CpuBlock<V>& a, int32_t k, const V& other,
                                             int32_t first) {
  using T = typename V::Scalar;
  int32_t rows[V::kSize + 1], count = 0;
  typename V::Mask masks[V::kSize + 1];
  for (int32_t i = first; i < a.rows; ++i) {
    rows[count] = i, masks[count] = other == T(i);
    count += any(masks[count]) & (i != k);
  }
  if (count == 0) return;
  for_each_span<V>(a.columns, [&](int32_t j, auto width) __attribute__((always_inline)) {
    const CpuPlace<V> of_k = a.place(k, j);
    constexpr int kWidth = width;
    V span[kWidth];
#pragma GCC unroll 8
    for (int c = 0; c < kWidth; ++c) span[c] = (of_k + c).load();
    for (int32_t r = 0; r < count; ++r) {
      const CpuPlace<V> row = a.place(rows[r], j);
      const auto chosen = masks[r];
#pragma GCC unroll 8
      for (int c = 0; c < kWidth; ++c) {
        const V own = (row + c).load();
        (row + c).store(select(chosen, span[c], own));
        span[c] = select(chosen, own, span[c]);
      }
    }
#pragma GCC unroll 8
    for (int c = 0; c < kWidth; ++c) (of_k + c).store(span[c]);
  });
}

}  // namespace detail

template <class V>
OMF_INLINE void swap_rows(const CpuBlock<V> a, int32_t k, const V& other, int32_t first) {
  if (!prefers_outer_products(a) && a.columns > 4) {
    return detail::swap_in_spans(CpuBlock<V>(a), k, V(other), first);
  }
  for (int32_t j = 0; j < a.columns; ++j) {
    V of_k = a(k, j);
    for (int32_t i = first; i < a.rows; ++i) {
      const auto chosen = other == typename V::Scalar(i);
      const V own = a(i, j);
      a.set(i, j, select(chosen, of_k, own));
      of_k = select(chosen, own, of_k);
    }
    a.set(k, j, of_k);
  }
}

template <class V>
OMF_INLINE void add_product(const CpuBlock<V> c, const CpuBlock<V> a, const CpuBlock<V> b) {
  detail::update_by_product<false>(c, a, b);
}

template <class V>
OMF_INLINE void subtract_product(const CpuBlock<V> c, const CpuBlock<V> a, const CpuBlock<V> b) {
  detail::update_by_product<true>(c, a, b);
}

// For triangular.h. False for one column of a large matrix, where outer products do not wait on a
// single sum.
template <class V>
OMF_INLINE bool substitutes_in_spans(const CpuBlock<V> t, bool is_upper, bool divides,
                                     const CpuBlock<V> b) {
  using detail::upside_down;
  const auto lower = is_upper ? upside_down(upside_down(t).transposed()).transposed() : t;
  const auto sides = is_upper ? upside_down(b) : b;
  if (prefers_outer_products(t) && t.rows <= detail::kMaxUnrolled) {
    detail::substitute_by_columns(lower, divides, sides);
  } else if (b.columns > 1) {
    detail::substitute_in_spans(lower, divides, sides);
  } else {
    return false;
  }
  return true;
}

}  // namespace omf::matrix
