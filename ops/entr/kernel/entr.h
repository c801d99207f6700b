// -x log x and x log(1 + y). Both are 0 at x = 0, however large the logarithm.
#pragma once

#include "omf/functions.h"
#include "omf/math/quotient.h"

namespace omf::op_entr {

struct Entr {
  template <class V, class T = typename V::Scalar>
  OMF_INLINE V operator()(const V& x) const {
    // Zeros and subnormals are common among probabilities, and would take log's slow path.
    const V term = -x * log_of_positive(x);  // -inf at inf, where the logarithm is just large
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
    return full_quotient(splat(x, -1.0f), select(x == 0.0f, 0.0f, x));  // -0 counts as 0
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
    return zero_where_x_is(x, y, full_quotient(x, y + 1.0f));
  }
};

}  // namespace omf::op_entr
