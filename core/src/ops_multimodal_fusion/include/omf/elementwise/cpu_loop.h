// Runs a formula over flat buffers: the loop, the tail, the half-precision casts and the factor.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "omf/cpu/half.h"
#include "omf/cpu/math.h"
#include "omf/elementwise/cpu_integers.h"
#include "omf/elementwise/cpu_work.h"
#include "omf/elementwise/start.h"

namespace omf::engine {

// The casts stay in registers, where they hide behind the formula's divisions.
template <class Half, class V>
OMF_INLINE V load_halves(const uint16_t* from) {
  static_assert(V::kRegisters % 2 == 0, "half types are cast two registers at a time");
  V values;
#pragma GCC unroll 8
  for (int i = 0; i < V::kRegisters; i += 2) {
    Half::load(from + i * V::kPerRegister, values.registers[i], values.registers[i + 1]);
  }
  return values;
}

template <class Half, class V>
OMF_INLINE void store_halves(const V& values, uint16_t* to) {
#pragma GCC unroll 8
  for (int i = 0; i < V::kRegisters; i += 2) {
    Half::store(values.registers[i], values.registers[i + 1], to + i * V::kPerRegister);
  }
}

// Float lanes look at the type as they run, so a formula is compiled once for three types.
template <class V>
OMF_INLINE V load_lanes(const void* buffer, int64_t i, Element type) {
  if constexpr (std::is_same_v<typename V::Scalar, float>) {
    if (type != Element::kFloat32) [[unlikely]] {
      const auto* from = static_cast<const uint16_t*>(buffer) + i;
      if (type == Element::kFloat16) return load_halves<simd::Float16, V>(from);
      return load_halves<simd::BFloat16, V>(from);
    }
  }
  return V::load(static_cast<const typename V::Scalar*>(buffer) + i);
}

template <class V>
OMF_INLINE void store_lanes(const V& values, void* buffer, int64_t i, Element type) {
  if constexpr (std::is_same_v<typename V::Scalar, float>) {
    if (type != Element::kFloat32) [[unlikely]] {
      auto* to = static_cast<uint16_t*>(buffer) + i;
      if (type == Element::kFloat16) return store_halves<simd::Float16>(values, to);
      return store_halves<simd::BFloat16>(values, to);
    }
  }
  values.store(static_cast<typename V::Scalar*>(buffer) + i);
}

// Out of line: body and tail run the same instructions, so position cannot change a result.
template <class V, bool kIsShort, class Formula, int... kInput>
__attribute__((noinline, noclone)) void run_full_lanes(const Block& block, int64_t count,
                                                       const Formula& formula,
                                                       std::integer_sequence<int, kInput...>) {
  const void* const inputs[] = {block.operands[kInput]...};
  const void* const factor = block.operands[sizeof...(kInput)];
  void* const out = block.out;
  const Element type = block.type;
  // Looking at the type would show in a short formula's time.
  if constexpr (kIsShort && std::is_same_v<typename V::Scalar, float>) {
    if (type == Element::kFloat32 && !factor) {
#pragma GCC unroll 2
      for (int64_t i = 0; i < count; i += V::kSize) {
        const V result = formula(V::load(static_cast<const float*>(inputs[kInput]) + i)...);
        result.store(static_cast<float*>(out) + i);
      }
      return;
    }
  }
  for (int64_t i = 0; i < count; i += V::kSize) {
    V result = formula(load_lanes<V>(inputs[kInput], i, type)...);
    if constexpr (std::is_floating_point_v<typename V::Scalar>) {
      if (factor) {  // zero wins, even against an infinite slope
        V scale = load_lanes<V>(factor, i, type);
        result = select(scale == 0, 0, scale * result);
      }
    }
    store_lanes(result, out, i, type);
  }
}

// Pads with the last element, so that spare lanes take no branch that the real ones do not.
template <class Word>
OMF_INLINE void copy_and_pad(const void* from, int64_t count, void* to, int lanes) {
  Word last;
  std::memcpy(&last, static_cast<const Word*>(from) + count - 1, sizeof last);
  for (int i = 0; i < lanes; ++i) std::memcpy(static_cast<Word*>(to) + i, &last, sizeof last);
  std::memcpy(to, from, count * sizeof last);
}

template <int kInputs, class V, bool kIsShort = false, class Formula>
void run_block(const Block& block, const Formula& formula) {
  using T = typename V::Scalar;
  constexpr std::make_integer_sequence<int, kInputs> kInputPlaces;
  const int64_t body = block.count - block.count % V::kSize;
  if (body > 0) run_full_lanes<V, kIsShort>(block, body, formula, kInputPlaces);
  if (body == block.count) return;

  const Block rest = part_of(block, body, block.count);
  alignas(simd::kBytes) T padded[kInputs + 1][V::kSize];
  Block tail{block.type, V::kSize, {}, padded[0], nullptr};
  for (int i = 0; i <= kInputs && rest.operands[i]; ++i) {
    if (size_of(block.type) == 2) {
      copy_and_pad<uint16_t>(rest.operands[i], rest.count, padded[i], V::kSize);
    } else {
      copy_and_pad<T>(rest.operands[i], rest.count, padded[i], V::kSize);
    }
    tail.operands[i] = padded[i];
  }
  run_full_lanes<V, kIsShort>(tail, V::kSize, formula, kInputPlaces);
  std::memcpy(rest.out, padded[0], rest.count * size_of(block.type));
}

// How many registers take each step together, unless the formula has a kInterleave of its own.
template <class Formula>
constexpr int interleave_of() {
  if constexpr (requires { Formula::kInterleave; }) return Formula::kInterleave;
  return 4;
}

// The `run` of start.h.
template <int kInputs, class T>
struct CpuRun {
  using Scalar = T;
  static constexpr bool kOnTile = false;
  const Block& block;

  template <class Formula, class... Scalars>
  void operator()(const Formula& formula, Scalars... scalars) const {
    using V =
        std::conditional_t<std::is_integral_v<T>, Integers<T>, Lanes<T, interleave_of<Formula>()>>;
    constexpr bool kIsShort = requires { requires Formula::kIsShort; };
    run_block<kInputs, V, kIsShort>(block, with_scalars(formula, scalars...));
  }
};

template <class Kernel, class T>
void start_on_cpu(const Block& block) {
  CpuRun<Kernel::kInputs, T> run{block};
  Kernel::start(run, block.scalars);
}

template <class Kernel>
void loop_of(const Block& block) {
  if constexpr (Kernel::kIntegers) {
    if (block.type == Element::kInt32) return start_on_cpu<Kernel, uint32_t>(block);
    if (block.type == Element::kInt64) return start_on_cpu<Kernel, uint64_t>(block);
  }
  if (block.type == Element::kFloat64) return start_on_cpu<Kernel, double>(block);
  start_on_cpu<Kernel, float>(block);
}

}  // namespace omf::engine
