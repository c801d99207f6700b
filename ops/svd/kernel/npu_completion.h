// Gram-Schmidt for the columns of U that A does not determine.
#pragma once

#include "kernel/npu_jacobi.h"

namespace omf::op_svd {

// Works in the room after U, whose columns are in their natural order.
class Completion {
 public:
  OMF_INLINE Completion(const Group& group, const Rows& u)
      : u_(u),
        m_(group.rows),
        lanes_(group.lanes),
        size_(group.rows * group.lanes),
        x_(u.first[m_ * u.pitch]),
        spare_(x_[size_]),
        row_numbers_(spare_[size_]),
        products_(group.scratch),
        along_(group.line(1)) {
    write_quotients(spare_, lanes_, size_);
    ordered::Cast(row_numbers_, spare_, AscendC::RoundMode::CAST_FLOOR, uint32_t(size_));
  }

  // Where `missing` is 1, column j is zero and becomes a unit vector orthogonal to those before it.
  // Where it is 0, the column stays.
  OMF_INLINE void fill(int32_t j, const Floats& missing) const {
    pick_axis(j);
    for (int32_t pass = 0; pass < 2 && j > 0; ++pass) project_out(j);
    const Rows x{x_, lanes_};
    ordered::Mul(spare_, x_, x_, size_);
    fold<Op::kAdd>(spare_, m_, lanes_);
    ordered::Sqrt(spare_, spare_, lanes_);
    apply<Op::kDiv>(x, x, {spare_, 0}, m_, lanes_);
    apply<Op::kAddProduct>({u_.first[j * lanes_], u_.pitch}, x, {missing, 0}, m_, lanes_);
  }

 private:
  // x becomes the axis that the first j columns cover least, about 1/sqrt(m) of which survives.
  // Keys are whole numbers that end in the row number, so exactly one is the least.
  OMF_INLINE void pick_axis(int32_t j) const {
    const Rows x{x_, lanes_}, squares{products_, j * lanes_};
    if (j == 0) {
      copy(x_, row_numbers_, size_);
    } else {
      apply<Op::kMul>(squares, u_, u_, m_, squares.pitch);
      fold_each_row(squares, m_, j, lanes_);
      copy({spare_, lanes_}, squares, m_, lanes_);
      ordered::Muls(spare_, spare_, 1024.0f, size_);
      ordered::Cast(x_, spare_, AscendC::RoundMode::CAST_FLOOR, uint32_t(size_));
      ordered::Muls(x_, x_, float(kMaxLaneRows), size_);
      ordered::Add(x_, x_, row_numbers_, size_);
    }
    copy(spare_, x_, size_);
    fold<Op::kMin>(spare_, m_, lanes_);
    ordered::Adds(spare_, spare_, 1.0f, lanes_);
    apply<Op::kSub>(x, {spare_, 0}, x, m_, lanes_);
    ordered::Maxs(x_, x_, 0.0f, size_);
  }

  // x -= U U^T x, over the first j columns.
  OMF_INLINE void project_out(int32_t j) const {
    const int32_t width = j * lanes_;
    const Rows x{x_, lanes_}, products{products_, width};
    copy(products, x, m_, lanes_);
    spread_each_row(products, m_, j, lanes_);
    apply<Op::kMul>(products, products, u_, m_, width);
    fold<Op::kAdd>(products_, m_, width);
    copy(along_, products_, width);
    apply<Op::kMul>(products, u_, {along_, 0}, m_, width);
    fold_each_row(products, m_, j, lanes_);
    apply<Op::kSub>(x, x, products, m_, lanes_);
  }

  const Rows u_;
  const int32_t m_, lanes_, size_;
  const Floats x_, spare_, row_numbers_, products_, along_;
};

// `missing` has an entry for each column. Those are sorted, so the missing ones are the last.
OMF_INLINE void complete(const Group& group, const Rows& u, const Floats& missing) {
  const int32_t lanes = group.lanes;
  int32_t j = group.columns;
  while (j > 0 && any_positive(missing[(j - 1) * lanes], group.line(0), group.line(1), lanes)) --j;
  if (j == group.long_columns) return;
  const Completion completion(group, u);
  for (; j < group.long_columns; ++j) completion.fill(j, missing[j * lanes]);
}

}  // namespace omf::op_svd
