// Moves matrices between memory and lanes. Where entries are adjacent, it transposes 16 bytes of
// every matrix at a time, or with AVX-512 up to 64.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "omf/matrix/cpu_lanes.h"
#include "omf/matrix/cpu_transpose.h"

namespace omf::matrix {

// One index of a matrix: how far it runs, and its stride in memory and among entries in lanes.
struct Axis {
  int size;
  int64_t stride;
  int step;
};

// To consecutive elements, which may be whole numbers.
template <class V, class Stored>
OMF_INLINE void store_lanes(const V& entry, Stored* to) {
  typedef Stored Converted __attribute__((vector_size(V::kPerRegister * sizeof(Stored))));
  for (int r = 0; r < V::kRegisters; ++r) {
    const Converted values = __builtin_convertvector(entry.registers[r], Converted);
    std::memcpy(to + r * V::kPerRegister, &values, sizeof values);
  }
}

namespace detail {

// Copies from memory to lanes if Stored is const, and from lanes to memory if V is.
template <class V, class Stored, class Matrices = Stored* const*>
struct Mover {
  using T = typename V::Scalar;
  static constexpr int kSide = 16 / sizeof(T), kHigh = V::kPerRegister - kSide;
  static constexpr bool kReads = std::is_const_v<Stored>;

  using Values = typename V::Values;
  typedef std::remove_const_t<Stored> Words __attribute__((vector_size(sizeof(Values))));

  Matrices matrices;  // gives each lane's

  // Whole numbers are transposed as the bits of floats.
  template <class From, class To>
  OMF_INLINE static Values converted(Values x) {
    return simd::bit_cast<Values>(__builtin_convertvector(simd::bit_cast<From>(x), To));
  }

  OMF_INLINE void one(V* entry, int64_t at) const {
    if constexpr (kReads) {
      for (int r = 0; r < V::kRegisters; ++r) {
        entry->registers[r] = [&]<size_t... kLane>(std::index_sequence<kLane...>) {
          return typename V::Values{T(matrices[r * V::kPerRegister + kLane][at])...};
        }(std::make_index_sequence<V::kPerRegister>());
      }
    } else {
      Stored values[V::kSize];
      store_lanes(*entry, values);
      for (int lane = 0; lane < V::kSize; ++lane) matrices[lane][at] = values[lane];
    }
  }

  OMF_INLINE void adjacent(V* const (&entries)[kSide], int64_t at) const {
    for (int r = 0; r < V::kRegisters; ++r) {
      const Matrices own = matrices + r * V::kPerRegister;
      typename V::Values rows[kSide];
      if constexpr (kReads) {
        for (int i = 0; i < kSide; ++i) {
          rows[i] = load_halves<typename V::Values>(own[i] + at, own[i + kHigh] + at);
        }
        transpose<kSide>(rows);
        for (int i = 0; i < kSide; ++i)
          entries[i]->registers[r] = converted<Words, Values>(rows[i]);
      } else {
        for (int i = 0; i < kSide; ++i)
          rows[i] = converted<Values, Words>(entries[i]->registers[r]);
        transpose<kSide>(rows);
        for (int i = 0; i < kSide; ++i) store_halves(rows[i], own[i] + at, own[i + kHigh] + at);
      }
    }
  }

#if defined(__AVX512F__)
  // The first `count` of kWidth adjacent entries, which fill a register or half of one.
  template <int kWidth, class Next>
  OMF_INLINE void up_to(int count, const Next& next, int64_t at) const {
    constexpr bool kHalves = kWidth < V::kPerRegister;
    constexpr int kUpper = V::kPerRegister - kWidth;
    const int words = count * sizeof(T) / 4;
    // Masked moves do not train AMD's prefetcher. This asks for the same place in a later group.
    const int64_t group = (matrices[1] - matrices[0]) * V::kSize;
    const int64_t ahead = at + (group < 1024 ? 2 * group : group);
#pragma GCC unroll 32
    for (int lane = 0; lane < V::kSize; ++lane) __builtin_prefetch(matrices[lane] + ahead, !kReads);
    V* entries[kWidth];
#pragma GCC unroll 16
    for (int i = 0; i < kWidth; ++i) entries[i] = i < count ? next() : entries[0];
    for (int r = 0; r < V::kRegisters; ++r) {
      const Matrices own = matrices + r * V::kPerRegister;
      Values rows[kWidth];
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        rows[i] = kReads ? load_words<kHalves, Values>(own[i] + at, own[i + kUpper] + at, words)
                         : converted<Values, Words>(entries[i]->registers[r]);
      }
      transpose_wide(rows);
#pragma GCC unroll 16
      for (int i = 0; i < kWidth; ++i) {
        if constexpr (kReads) {
          if (i < count) entries[i]->registers[r] = converted<Words, Values>(rows[i]);
        } else {
          store_words<kHalves>(rows[i], own[i] + at, own[i + kUpper] + at, words);
        }
      }
    }
  }
#endif

  OMF_INLINE void all(V* entries, Axis outer, Axis inner) const {
    if (inner.size == 1 || (outer.size > 1 && outer.stride < inner.stride)) std::swap(outer, inner);
    const bool is_one_run = outer.stride == inner.size * inner.stride;
    const int runs = is_one_run ? 1 : outer.size;
    const int length = is_one_run ? outer.size * inner.size : inner.size;
    int place = 0, left = inner.size;
    const auto next = [&]() __attribute__((always_inline)) {
      V* const entry = entries + place;
      place += inner.step;
      if (--left == 0) left = inner.size, place += outer.step - inner.size * inner.step;
      return entry;
    };
    for (int run = 0; run < runs; ++run) {
      int done = 0;
      if constexpr (sizeof(Stored) == sizeof(T) && sizeof(Values) == 64) {
        constexpr int kWhole = V::kPerRegister;
        for (; inner.stride == 1 && length - done > kWhole / 2; done += kWhole) {
          this->template up_to<kWhole>(std::min(kWhole, length - done), next,
                                       run * outer.stride + done);
        }
        if (inner.stride == 1 && done < length) {
          this->template up_to<kWhole / 2>(length - done, next, run * outer.stride + done);
          continue;
        }
      } else if constexpr (sizeof(Stored) == sizeof(T)) {
        done = inner.stride == 1 ? length - length % kSide : 0;
        for (int at = 0; at < done; at += kSide) {
          V* some[kSide];
          for (V*& entry : some) entry = next();
          adjacent(some, run * outer.stride + at);
        }
      }
      for (; done < length; ++done) one(next(), run * outer.stride + done * inner.stride);
    }
  }
};

// Matrices that lie at equal steps.
template <class Stored, class Step = int64_t>
struct Evenly {
  Stored* first;
  Step step;

  OMF_INLINE Stored* operator[](int lane) const { return first + lane * step; }
  OMF_INLINE Evenly operator+(int lanes) const { return {(*this)[lanes], step}; }
};

}  // namespace detail

// `matrices` has a pointer for each lane.
template <class V, class Stored>
__attribute__((noinline)) void gather(V* entries, const Stored* const* matrices, const Axis& down,
                                      const Axis& across) {
  detail::Mover<V, const Stored>{matrices}.all(entries, down, across);
}

// Lanes that share a pointer must hold the same matrix.
template <class V, class Stored>
__attribute__((noinline)) void scatter(const V* entries, Stored* const* matrices, const Axis& down,
                                       const Axis& across) {
  detail::Mover<const V, Stored>{matrices}.all(entries, down, across);
}

// Moves a dense run of square matrices, one for every lane, in the direction that Mover takes.
// Every offset is known at compile time. The entries in lanes are row-major.
template <int kOrder, class V, class Stored>
__attribute__((noinline)) void move_squares(V* entries, Stored* first, bool by_rows) {
  using Matrices = detail::Evenly<Stored, std::integral_constant<int, kOrder * kOrder>>;
  const detail::Mover<V, Stored, Matrices> mover{{first, {}}};
  if (by_rows) return mover.all(entries, {kOrder, kOrder, kOrder}, {kOrder, 1, 1});
  mover.all(entries, {kOrder, kOrder, 1}, {kOrder, 1, kOrder});
}

}  // namespace omf::matrix
