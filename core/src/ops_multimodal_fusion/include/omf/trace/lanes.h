// The lane types that record their operations. omf/formula.h lists what they offer.
#pragma once

#include <type_traits>

#include "omf/formula.h"
#include "omf/npu/elementary.h"
#include "omf/trace/recorder.h"

namespace omf::npu {

// Lanes of float or int32_t, or with T = bool a mask. They hold nothing: their address names them.
template <class T>
class Recorded {
 public:
  using Scalar = T;
  using Mask = Recorded<bool>;
  static constexpr bool kFused = false;  // not documented for dav-2201
  static constexpr bool kOnTile = true;

  Recorded() = default;  // to be assigned before it is read
  template <class... Operands>
  explicit Recorded(trace::Operation operation, const Operands&... operands) {
    recorder().record(operation, variable(), {operands.variable()...});
  }
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  Recorded(Number number)
    requires(!std::is_same_v<T, bool>)
  {
    const T constant = static_cast<T>(number);
    recorder().record({"constant"}, variable(), {}, &constant, 1);
  }
  Recorded(const Recorded& x, const T* coefficients, int count) {
    recorder().record({"polynomial"}, variable(), {x.variable()}, coefficients, count);
  }
  Recorded(const Recorded& other) { *this = other; }
  Recorded& operator=(const Recorded& other) {
    recorder().record({"copy"}, variable(), {other.variable()});
    return *this;
  }

  // Entry `index` of the kernel's input or output number `tensor`.
  static Recorded input(int32_t tensor, int32_t index = 0) {
    return Recorded({"input", {tensor, index}});
  }
  void output(int32_t tensor, int32_t index = 0) const {
    recorder().record({"output", {tensor, index}}, 0, {variable()});
  }

  trace::Variable variable() const { return recorder().variable(this, std::is_same_v<T, bool>); }
  static trace::Recorder& recorder() { return *trace::Recorder::current; }
};

using Traced = Recorded<float>;
using TracedIntegers = Recorded<int32_t>;
using TracedMask = Recorded<bool>;

#define OMF_UNARY(Lanes, function, name) \
  inline Lanes function(const Lanes& x) { return Lanes({name}, x); }
#define OMF_BINARY(Result, Lanes, function, name) \
  inline Result function(const Lanes& a, const Lanes& b) { return Result({name}, a, b); }
// clang-format off
OMF_UNARY(Traced, operator-, "neg")
OMF_UNARY(Traced, abs, "abs")
OMF_UNARY(Traced, sqrt, "sqrt")
OMF_UNARY(Traced, exp, "exp")
OMF_UNARY(Traced, log_of_normal, "ln")
OMF_UNARY(Traced, round, "round")
OMF_UNARY(Traced, floor, "floor")
OMF_UNARY(TracedMask, operator~, "not")
OMF_BINARY(Traced, Traced, operator+, "add")
OMF_BINARY(Traced, Traced, operator-, "sub")
OMF_BINARY(Traced, Traced, operator*, "mul")
OMF_BINARY(Traced, Traced, operator/, "div")
OMF_BINARY(Traced, Traced, min, "min")
OMF_BINARY(Traced, Traced, max, "max")
OMF_BINARY(TracedMask, Traced, operator<, "lt")
OMF_BINARY(TracedMask, Traced, operator<=, "le")
OMF_BINARY(TracedMask, Traced, operator>, "gt")
OMF_BINARY(TracedMask, Traced, operator>=, "ge")
OMF_BINARY(TracedMask, Traced, operator==, "eq")
OMF_BINARY(TracedMask, TracedMask, operator&, "and")
OMF_BINARY(TracedMask, TracedMask, operator|, "or")
OMF_BINARY(TracedIntegers, TracedIntegers, operator+, "add")
OMF_BINARY(TracedIntegers, TracedIntegers, operator-, "sub")
OMF_BINARY(TracedIntegers, TracedIntegers, operator*, "mul")
// clang-format on
#undef OMF_UNARY
#undef OMF_BINARY

inline Traced splat(const Traced&, float value) { return value; }

inline Traced fma(const Traced& a, const Traced& b, const Traced& c) {
  return Traced({"fma"}, a, b, c);
}
inline TracedIntegers fma(const TracedIntegers& a, const TracedIntegers& b,
                          const TracedIntegers& c) {
  return a * b + c;
}

inline bool any(const TracedMask& m) { return m.recorder().any(m.variable()); }

inline Traced select(const TracedMask& m, const Traced& a, const Traced& b) {
  return Traced({"select"}, m, a, b);
}

inline Traced clear_low_bits(const Traced& x, int32_t bits) {
  return Traced({"clear_low_bits", {bits}}, x);
}

inline Traced copysign(const Traced& size, const Traced& sign) {
  return Traced({"or_bits"}, abs(size), clear_low_bits(sign, 31));
}

template <int N>
Traced polynomial(const Traced& x, const float (&c)[N]) {
  return Traced(x, c, N);
}

template <int M, int N>
Traced rational(const Traced& x, const float (&p)[M], const float (&q)[N]) {
  return polynomial(x, p) / polynomial(x, q);
}

// The trace has no look-up, so each piece selects its lanes.
template <const auto& kPieces>
Traced piecewise(const Traced& x) {
  Traced sum = 0.0f;
  for (int i = 0; i < kPieces.kCount; ++i) {
    const Traced piece = polynomial(x - kPieces.centres[i], kPieces.coefficients[i]);
    sum =
        i == 0 ? piece : select(x > (kPieces.centres[i - 1] + kPieces.centres[i]) / 2, piece, sum);
  }
  return sum;
}

}  // namespace omf::npu
