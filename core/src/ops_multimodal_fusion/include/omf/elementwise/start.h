// From a declared formula and its scalars to a function of lanes alone, for either back end.
//
// A back end passes a `run`, and `run(formula, scalars...)` computes with that formula. A declared
// formula with `static void choose(run, scalars...)` makes that call itself, on the host.
#pragma once

#include "omf/elementwise/signature.h"
#include "omf/portable.h"

namespace omf::engine {

// A formula with its last argument fixed.
template <class Formula, class Last>
struct Bound {
  Formula formula;
  Last last;

  template <class V, class... Others>
  OMF_INLINE V operator()(const V& first, const Others&... others) const {
    return formula(first, others..., last);
  }
};

template <class Formula>
Formula with_scalars(const Formula& formula) {
  return formula;
}

template <class Formula, class First, class... Others>
auto with_scalars(const Formula& formula, First first, Others... others) {
  using Inner = decltype(with_scalars(formula, others...));
  return Bound<Inner, First>{with_scalars(formula, others...), first};
}

// A float parameter, in the type of the lanes.
template <class Run>
typename Run::Scalar in_lane_type(const Scalar& scalar) {
  using T = typename Run::Scalar;
  constexpr bool kIsInteger = T(0.5) == 0;
  // Without a NaN's payload, which rounding to bfloat16 could carry into the sign.
  const double real = scalar.real == scalar.real ? scalar.real : Limits<double>::kNan;
  return kIsInteger ? static_cast<T>(scalar.integer) : static_cast<T>(real);
}

// The first argument prefers the overload for formulas that choose.
template <class Formula, class Run, class... Scalars>
auto start(int, Run& run, Scalars... scalars) -> decltype(Formula::choose(run, scalars...)) {
  return Formula::choose(run, scalars...);
}

template <class Formula, class Run, class... Scalars>
void start(long, Run& run, Scalars... scalars) {
  run(Formula{}, scalars...);
}

}  // namespace omf::engine
