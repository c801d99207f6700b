// The coefficients of the twelve families, from DLMF 18.9. Their derivatives are classical
// polynomials too, of a lower degree and a higher parameter, so they take the same recurrence.
#pragma once

#include "kernel/recurrence.h"

namespace omf::op_polynomials {

// In the order of the Python package's FAMILIES.
enum Family { kT, kU, kV, kW, kShiftedT, kShiftedU, kShiftedV, kShiftedW, kH, kHe, kL, kP };

// Gegenbauer's C of parameter lambda, in stretch times x.
template <class T>
Coefficients<T> gegenbauer(T lambda, T stretch) {
  const T a0 = 2 * lambda * stretch, c0 = 2 * lambda - 1;
  return {.a1 = 2 * stretch, .a0 = a0, .c0 = c0, .first = a0, .first_step = c0};
}

// U(n) is C of parameter 1, V(n) is U(n) - U(n - 1), W(n) is their sum, and T(n)' is n U(n - 1).
template <class T>
Coefficients<T> chebyshev(Family kind, bool shifted, int order) {
  const T stretch = shifted ? 2 : 1;
  const int raised = kind == kT && order > 0 ? order - 1 : order;
  Coefficients<T> c = gegenbauer<T>(1 + raised, stretch);
  for (int i = 1; i <= raised; ++i) c.factor *= 2 * i;
  for (int i = 1; i <= order; ++i) c.factor *= stretch;
  c.falling = order - raised;
  if (kind == kT && order == 0) {
    c.first = stretch;
    c.first_step = 0;
  }
  c.left = shifted ? 0 : -1;
  c.right = 1;
  c.centre = (c.left + c.right) / 2;
  c.weight = kind == kV ? 0 : kind == kW ? 2 : 1;
  return c;
}

template <class T>
Coefficients<T> hermite(T leading, int order) {
  Coefficients<T> c{.a0 = leading, .c1 = leading, .first = leading, .falling = order};
  for (int i = 0; i < order; ++i) c.factor *= leading;
  return c;
}

template <class T>
Coefficients<T> laguerre(int order) {
  const T alpha = order, sign = order % 2 ? -1 : 1, never = -Limits<T>::kInfinity;
  return {.a0 = -1, .c0 = alpha, .first = -1, .first_step = alpha, .centre = never, .factor = sign};
}

template <class T>
Coefficients<T> legendre(int order) {
  Coefficients<T> c = gegenbauer<T>(order + T(0.5f), 1);
  for (int i = 1; i <= order; ++i) c.factor *= 2 * i - 1;
  return c;
}

template <bool kFromEnd, bool kDivided, class Run, class T>
void start(Run& run, int order, Coefficients<T> c) {
  c.order = order;
  run(Recurrence<T, kFromEnd, kDivided>{c});
}

// Order 0 is the value. All kernels share the four forms of the recurrence.
struct Derivative {
  template <class Run, class T = typename Run::Scalar>
  static void choose(Run& run, int family, int order) {
    if (family == kP) return start<false, true>(run, order, legendre<T>(order));
    if (family == kL) return start<true, true>(run, order, laguerre<T>(order));
    if (family >= kH) {
      return start<false, false>(run, order, hermite<T>(family == kH ? 2 : 1, order));
    }
    const auto c = chebyshev<T>(Family(family % kShiftedT), family >= kShiftedT, order);
    const bool divided = c.c0 != 1;  // at parameter 1, k + 1 cancels
    if (family <= kU) {
      return divided ? start<false, true>(run, order, c) : start<false, false>(run, order, c);
    }
    divided ? start<true, true>(run, order, c) : start<true, false>(run, order, c);
  }
};

template <Family kFamily>
struct Value {
  template <class Run>
  static void choose(Run& run) {
    Derivative::choose(run, kFamily, 0);
  }
};

// The degree is cut to a whole number, so the slope in it is zero.
struct InDegree {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x, const V& n) const {
    return select((x == x) & (n == n), splat(x, T(0)), Limits<T>::kNan);
  }
};

}  // namespace omf::op_polynomials
