// Householder QR of one long matrix in place, with the lanes running down its columns.
//
// It pivots both ways, so it errs by little in each row and each column relative to that line's own
// size. Nothing changes places: step k reflects its column onto its row, and moves that row into R,
// which is therefore a triangle only up to the order of its columns.
#pragma once

#include "kernel/npu_jacobi.h"
#include "omf/matrix/npu_long.h"

namespace omf::op_svd {

using matrix::Columns;

class PivotedQr {
 public:
  // R becomes the matrix in every lane of `group`, whose scratch this uses.
  OMF_INLINE PivotedQr(const Columns& a, const Group& group)
      : a_(a), group_(group), line_(group.scratch), sum_(line_[kChunk]), work_(sum_[kLaneStep]) {
    for (int32_t k = 0; k < a.count; ++k) steps_[k].column = k;
    ordered::Duplicate(group.matrices, 0.0f, a.count * group.pitch());
    for (int32_t k = 0; k < a.count; ++k) {
      find_reflector(k);
      for (int32_t l = k + 1; l < a.count; ++l) {
        const Floats x = a[steps_[l].column];
        reflect(steps_[k], x);
        set_in_r(k, steps_[l].column, get(x, steps_[k].row));
        set(x, steps_[k].row, 0.0f);
      }
    }
  }

  // Replaces the columns by those of Q w. The lanes of w are all alike, so that each entry of it
  // serves as a block of 8 equal weights.
  OMF_INLINE void multiply(const NpuBlock& w) const {
    form_q();
    const int32_t n = a_.count, max_height = kChunk / (n < 2 ? 2 : n) / kRepeat * kRepeat;
    const AscendC::BinaryRepeatParams across(1, 1, 0, uint8_t(max_height / kLaneStep), 0, 1);
    for (int32_t top = 0; top < a_.stride; top += max_height) {
      const int32_t height = a_.stride - top < max_height ? a_.stride - top : max_height;
      ordered::Duplicate(line_, 0.0f, n * max_height);
      for (int32_t k = 0; k < n; ++k) {
        for (int32_t i = 0; i < height; i += kRepeat) {
          issue<Op::kAddProduct>(line_[i], a_[steps_[k].column][top + i], w.place(k).floats(),
                                 uint64_t(kRepeat), uint8_t(n), across);
        }
        ordered::barrier();
      }
      copy({a_.first[top], a_.stride}, {line_, max_height}, n, height);
    }
  }

 private:
  // The reflector is I - y y^T / (norm * (pivot + norm)), with y in `column`, or I if norm is 0.
  struct Step {
    int32_t row, column;
    float pivot, norm;
  };

  OMF_INLINE void find_reflector(int32_t k) {
    Step& step = steps_[k];
    float square = 0.0f;
    for (int32_t l = k; l < a_.count; ++l) {
      const int32_t j = steps_[l].column;
      const float own = dot(a_[j], a_[j]);
      if (!(own > square)) continue;
      square = own;
      steps_[l].column = step.column;
      step.column = j;
    }
    const Floats y = a_[step.column];
    const bool matters = square > kNpuNegligible;
    step.row = matters ? row_of_largest(y) : unused_row(k);
    step.pivot = get(y, step.row);
    step.norm = !matters ? 0.0f : step.pivot < 0.0f ? -root(square) : root(square);
    set_in_r(k, step.column, matters ? -step.norm : step.pivot);
    set(y, step.row, step.pivot + step.norm);
  }

  OMF_INLINE void reflect(const Step& step, const Floats& x) const {
    if (step.norm == 0.0f) return;
    const Floats y = a_[step.column];
    ordered::Axpy(x, y, -dot(x, y) / (step.norm * (step.pivot + step.norm)), a_.length);
  }

  // Column k of Q takes the place of reflector k.
  OMF_INLINE void form_q() const {
    for (int32_t k = a_.count - 1; k >= 0; --k) {
      const Step& step = steps_[k];
      for (int32_t l = k + 1; l < a_.count; ++l) reflect(step, a_[steps_[l].column]);
      const Floats y = a_[step.column];
      ordered::Muls(y, y, step.norm == 0.0f ? 0.0f : -1.0f / step.norm, a_.length);
      set(y, step.row, step.norm == 0.0f ? 1.0f : -step.pivot / step.norm);
    }
  }

  OMF_INLINE int32_t unused_row(int32_t k) const {
    for (int32_t row = 0;; ++row) {
      bool used = false;
      for (int32_t l = 0; l < k; ++l) used |= steps_[l].row == row;
      if (!used) return row;
    }
  }

  OMF_INLINE int32_t row_of_largest(const Floats& x) const {
    ordered::Abs(line_, x, a_.length);
    AscendC::ReduceMax(sum_, line_, work_, a_.length, /*calIndex=*/true);
    ordered::barrier();
    const union {
      float stored;
      int32_t row;
    } index{get(sum_, 1)};
    return index.row;
  }

  OMF_INLINE float dot(const Floats& x, const Floats& y) const {
    ordered::Mul(line_, x, y, a_.length);
    ordered::ReduceSum(sum_, line_, work_, a_.length);
    return get(sum_, 0);
  }

  OMF_INLINE float root(float square) const {
    ordered::Duplicate(line_, square, kLaneStep);
    ordered::Sqrt(line_, line_, kLaneStep);
    return get(line_, 0);
  }

  OMF_INLINE static float get(const Floats& x, int32_t i) {
    ordered::wait_for_vectors();
    return x.GetValue(i);
  }

  // By the vector unit, which would have to wait for a scalar store.
  OMF_INLINE static void set(const Floats& x, int32_t i, float value) {
    uint64_t only[2] = {uint64_t(1) << i % kLaneStep, 0};
    AscendC::Duplicate(x[i - i % kLaneStep], value, only, uint8_t(1), uint16_t(1), uint8_t(8));
    ordered::barrier();
  }

  OMF_INLINE void set_in_r(int32_t i, int32_t j, float value) const {
    ordered::Duplicate(group_.matrices[i * group_.pitch() + group_.slot(j)], value, kLaneStep);
  }

  const Columns a_;
  const Group& group_;
  const Floats line_, sum_, work_;
  Step steps_[kMaxNpuShortSide];
};

}  // namespace omf::op_svd
