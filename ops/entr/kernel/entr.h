// -x log x and x log(1 + y). Both are 0 at x = 0, however large the logarithm.
#pragma once

#include "omf/functions.h"

namespace omf::op_entr {

// dav-3510 divides subnormals as zeros, so there they are scaled up first.
template <class V>
OMF_INLINE V quotient(const V& a, const V& b) {
  if constexpr (V::kOnTile) {
    const auto tiny = min(abs(a), abs(b)) < Limits<float>::kMinNormal;
    const V scale = select(tiny, splat(a, 0x1p24f), 1.0f);
    return (a * scale) / (b * scale);
  } else {
    return a / b;
  }
}

struct Entr {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    // Zeros are common among probabilities, and would take log's slow path.
    const V term = -x * log(select(x > 0.0f, x, 1.0f));
    return select(x < 0.0f, -Limits<T>::kInfinity, select(x == 0.0f, 0.0f, term));
  }
};

struct EntrDx {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return -1.0f - log(x);
  }
};

struct EntrDxDx {
  template <class V>
  OMF_INLINE V operator()(const V& x) const {
    return quotient(splat(x, -1.0f), select(x == 0.0f, 0.0f, x));  // -0 counts as 0
  }
};

// A NaN in y is kept, as in torch.
template <class V>
OMF_INLINE V zero_where_x_is(const V& x, const V& y, const V& result) {
  return select((x == 0.0f) & (y == y), 0.0f, result);
}

struct Xlog1py {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y) const {
    return zero_where_x_is(x, y, x * log1p(y));
  }
};

// At x = 0 and y <= -1 there is no slope, and torch gives 0.
struct Xlog1pyDx {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y) const {
    return select((x == 0.0f) & (y <= -1.0f), 0.0f, select(x == x, log1p(y), x));
  }
};

struct Xlog1pyDy {
  template <class V>
  OMF_INLINE V operator()(const V& x, const V& y) const {
    return zero_where_x_is(x, y, quotient(x, y + 1.0f));
  }
};

}  // namespace omf::op_entr
