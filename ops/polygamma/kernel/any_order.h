// Host side: which formula serves an order, in each lane type.
#pragma once

#include <map>

#include "high_order_setup.h"
#include "omf/math/digamma.h"
#include "omf/math/polygamma.h"
#include "omf/math/widened.h"
#include "wide_order.h"

namespace omf::op_polygamma {

// Kept, because setting up an order costs more than a small tensor does.
template <class T, class Result = T>
Polygamma<HighOrder<T, Result>> high_order(int n) {
  thread_local std::map<int, HighOrder<T, Result>> orders;
  auto found = orders.find(n);
  if (found == orders.end()) found = orders.emplace(n, make_high_order<T, Result>(n)).first;
  return {found->second};
}

struct AnyOrder {
  template <class Run, int N = 1>
  static void choose(Run& run, int n) {
    using T = typename Run::Scalar;
    // An n-th power multiplies rounding errors by n, so the CPU computes floats in double.
    constexpr bool kWidens = sizeof(T) == sizeof(float) && !Run::kOnTile;
    if constexpr (N <= kMaxLowOrder) {
      if (n == 0) return run(Digamma{});
      if (n > N) return choose<Run, N + 1>(run, n);
      if constexpr (kWidens && N > 1) {
        run(Widened<Polygamma<WideOrder<N>>>{});
      } else {
        run(Polygamma<LowOrder<N>>{});
      }
    } else if constexpr (kWidens) {
      run(Widened<Polygamma<HighOrder<double, float>>>{high_order<double, float>(n)});
    } else {
      run(high_order<T>(n));
    }
  }
};

}  // namespace omf::op_polygamma
