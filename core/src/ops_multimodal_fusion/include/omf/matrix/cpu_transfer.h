// Moves matrices between memory and lanes. Where entries are adjacent, it transposes 16 bytes of
// every matrix at a time.
#pragma once

#include <cstring>
#include <type_traits>
#include <utility>

#include "omf/matrix/cpu_lanes.h"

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

// In each 16 bytes: the first halves of a and b in turn, and the second halves.
#if defined(__AVX2__)
OMF_INLINE auto interleaved(simd::F32x8 a, simd::F32x8 b) {
  return std::pair<simd::F32x8, simd::F32x8>(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(simd::F64x4 a, simd::F64x4 b) {
  return std::pair<simd::F64x4, simd::F64x4>(_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
}
#elif defined(__x86_64__)
OMF_INLINE auto interleaved(simd::F32 a, simd::F32 b) {
  return std::pair<simd::F32, simd::F32>(_mm_unpacklo_ps(a, b), _mm_unpackhi_ps(a, b));
}
OMF_INLINE auto interleaved(simd::F64 a, simd::F64 b) {
  return std::pair<simd::F64, simd::F64>(_mm_unpacklo_pd(a, b), _mm_unpackhi_pd(a, b));
}
#else
OMF_INLINE auto interleaved(simd::F32 a, simd::F32 b) {
  return std::pair<simd::F32, simd::F32>(vzip1q_f32(a, b), vzip2q_f32(a, b));
}
OMF_INLINE auto interleaved(simd::F64 a, simd::F64 b) {
  return std::pair<simd::F64, simd::F64>(vzip1q_f64(a, b), vzip2q_f64(a, b));
}
#endif

// Transposes the square in each 16 bytes of the registers.
template <class R, int kSide>
OMF_INLINE void transpose(R (&rows)[kSide]) {
  if constexpr (kSide == 2) {
    const auto [first, second] = interleaved(rows[0], rows[1]);
    rows[0] = first, rows[1] = second;
  } else {
    const auto even = interleaved(rows[0], rows[2]), odd = interleaved(rows[1], rows[3]);
    const auto low = interleaved(even.first, odd.first),
               high = interleaved(even.second, odd.second);
    rows[0] = low.first, rows[1] = low.second, rows[2] = high.first, rows[3] = high.second;
  }
}

// A register from 16 bytes at `low` and, if it has room for more, 16 at `high`; and back.
template <class R, class T>
OMF_INLINE R load_halves(const T* low, [[maybe_unused]] const T* high) {
#if defined(__AVX2__)
  return simd::bit_cast<R>(_mm256_loadu2_m128i(reinterpret_cast<const __m128i_u*>(high),
                                               reinterpret_cast<const __m128i_u*>(low)));
#else
  R result;
  std::memcpy(&result, low, sizeof result);
  return result;
#endif
}

template <class R, class T>
OMF_INLINE void store_halves(R values, T* low, [[maybe_unused]] T* high) {
#if defined(__AVX2__)
  _mm256_storeu2_m128i(reinterpret_cast<__m128i_u*>(high), reinterpret_cast<__m128i_u*>(low),
                       simd::bit_cast<__m256i>(values));
#else
  std::memcpy(low, &values, sizeof values);
#endif
}

// Copies from memory to lanes if Stored is const, and from lanes to memory if V is.
template <class V, class Stored>
struct Mover {
  using T = typename V::Scalar;
  static constexpr int kSide = 16 / sizeof(T), kHigh = V::kPerRegister - kSide;
  static constexpr bool kReads = std::is_const_v<Stored>;

  using Values = typename V::Values;
  typedef std::remove_const_t<Stored> Words __attribute__((vector_size(sizeof(Values))));

  Stored* const* matrices;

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
      Stored* const* own = matrices + r * V::kPerRegister;
      typename V::Values rows[kSide];
      if constexpr (kReads) {
        for (int i = 0; i < kSide; ++i) {
          rows[i] = load_halves<typename V::Values>(own[i] + at, own[i + kHigh] + at);
        }
        transpose(rows);
        for (int i = 0; i < kSide; ++i)
          entries[i]->registers[r] = converted<Words, Values>(rows[i]);
      } else {
        for (int i = 0; i < kSide; ++i)
          rows[i] = converted<Values, Words>(entries[i]->registers[r]);
        transpose(rows);
        for (int i = 0; i < kSide; ++i) store_halves(rows[i], own[i] + at, own[i + kHigh] + at);
      }
    }
  }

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
      if constexpr (sizeof(Stored) == sizeof(T)) {
        for (; inner.stride == 1 && done + kSide <= length; done += kSide) {
          V* some[kSide];
          for (V*& entry : some) entry = next();
          adjacent(some, run * outer.stride + done);
        }
      }
      for (; done < length; ++done) one(next(), run * outer.stride + done * inner.stride);
    }
  }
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
OMF_INLINE void move_squares(V* entries, Stored* first, bool by_rows) {
  Stored* matrices[V::kSize];
  for (int lane = 0; lane < V::kSize; ++lane) matrices[lane] = first + lane * kOrder * kOrder;
  const detail::Mover<V, Stored> mover{matrices};
  if (by_rows) return mover.all(entries, {kOrder, kOrder, kOrder}, {kOrder, 1, 1});
  mover.all(entries, {kOrder, kOrder, 1}, {kOrder, 1, kOrder});
}

}  // namespace omf::matrix
