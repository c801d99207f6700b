// Host side: the constants of one HighOrder.
#pragma once

#include <cmath>

#include "bernoulli.h"
#include "high_order.h"

namespace omf::op_polygamma {

template <class T, class Result = T>
HighOrder<T, Result> make_high_order(int n) {
  using Order = HighOrder<T, Result>;
#ifndef __NPU_ARCH__  // the device pass parses this too, and its long double may be a double
  static_assert(sizeof(long double) > sizeof(double), "203! needs more range than double has");
#endif
  const int s = n + 1;
  Order order{};
  order.order = n;
  order.reciprocal_order = T(1) / T(n);

  long double factorial = 1;
  for (int k = 2; k <= n; ++k) factorial *= k;
  const int shift = static_cast<int>(std::lround(std::log2(factorial) / (s / 2 * 2)));
  order.scale = std::ldexp(T(1), -shift);
  order.numerator = T(std::ldexp(std::sqrt(factorial), -shift * (s / 2)));

  long double rising = s;
  for (int j = 0; j < Order::kTailTerms; ++j) {
    order.tail[j] = T(kBernoulliOverFactorial[j] * rising);
    rising *= (s + 2 * j + 1) * (s + 2 * j + 2);
  }

  // Sum over the pairs of poles, until they vanish beside the nearest pair's 2^s.
  long double far_poles[Order::kFarPoleTerms] = {};
  for (long double distance = 1.5L; s * std::log2(2 * double(distance)) < 66; ++distance) {
    long double term = 2 * std::pow(double(distance), -s) * (s % 2 == 1 ? s / distance : 1);
    for (int i = 0, j = s % 2; i < Order::kFarPoleTerms; ++i, j += 2) {
      far_poles[i] += term;
      term *= (s + j) * (s + j + 1) / ((j + 1) * (j + 2) * distance * distance);
    }
  }
  for (int i = 0; i < Order::kFarPoleTerms; ++i) order.far_poles[i] = T(far_poles[i]);
  return order;
}

}  // namespace omf::op_polygamma
