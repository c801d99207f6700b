#include <algorithm>
#include <array>

#include "omf/cpu/map.h"

#include "kernel/digamma.h"
#include "kernel/high_order_setup.h"
#include "kernel/low_order.h"
#include "kernel/polygamma.h"

namespace omf::polygamma {
namespace {

// Built once: setting up an order costs more than a small tensor does.
template <class Result>
const HighOrder<double, Result>& high_order(int n) {
  static const auto orders = [] {
    std::array<HighOrder<double, Result>, kMaxOrder + 1> table{};
    for (int i = kMaxLowOrder + 1; i <= kMaxOrder; ++i) {
      table[i] = make_high_order<double, Result>(i);
    }
    return table;
  }();
  return orders[n];
}

// A power of n multiplies rounding errors by n, so float lanes borrow double's spare digits.
struct Widened {
  Polygamma<HighOrder<double, float>> formula;

  template <int K>
  OMF_INLINE Lanes<float, K> operator()(const Lanes<float, K>& x) const {
    constexpr int kSize = Lanes<float, K>::kSize;
    float narrow[kSize];
    double wide[kSize];
    x.store(narrow);
    std::copy_n(narrow, kSize, wide);
    formula(Lanes<double, 2 * K>::load(wide)).store(wide);
    std::copy_n(wide, kSize, narrow);
    return Lanes<float, K>::load(narrow);
  }
};

template <int N = 1>
void map_low_order(const cpu::Span& span) {
  if (span.order == N) return cpu::map(span, Polygamma<LowOrder<N>>{});
  if constexpr (N < kMaxLowOrder) map_low_order<N + 1>(span);
}

}  // namespace
}  // namespace omf::polygamma

void polygamma_cpu(const omf::cpu::Span& span) {
  using namespace omf::polygamma;
  if (span.order == 0) {
    omf::cpu::map(span, Digamma{});
  } else if (span.order <= kMaxLowOrder) {
    map_low_order(span);
  } else if (span.type == omf::Element::kFloat64) {
    omf::cpu::map_double(span, Polygamma<HighOrder<double>>{high_order<double>(span.order)});
  } else {
    omf::cpu::map_float<2>(span, Widened{{high_order<float>(span.order)}});
  }
}
