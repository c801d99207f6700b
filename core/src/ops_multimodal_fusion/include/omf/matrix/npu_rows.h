// Vector instructions over rectangles of the Unified Buffer.
//
// Entry (i, j) of a group of matrices is a run of `lanes` floats, one for each matrix. A row is
// such runs side by side, so one instruction covers many columns of many matrices.
#pragma once

#include "omf/matrix/npu_plan.h"
#include "omf/npu/tile.h"

namespace omf::matrix {

namespace ordered = npu::ordered;

using Floats = AscendC::LocalTensor<float>;
using Ints = AscendC::LocalTensor<int32_t>;
using Words = AscendC::LocalTensor<uint32_t>;
using Bits = AscendC::LocalTensor<uint8_t>;

OMF_INLINE Ints as_ints(const Floats& x) { return x.ReinterpretCast<int32_t>(); }
OMF_INLINE Words as_words(const Floats& x) { return x.ReinterpretCast<uint32_t>(); }
OMF_INLINE Bits as_bits(const Floats& x) { return x.ReinterpretCast<uint8_t>(); }

// Rows that start `pitch` elements apart. Pitch 0 repeats one row.
struct Rows {
  Floats first;
  int32_t pitch;
};

enum class Op {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kAddProduct,  // out += x y
  kScaleAndAdd  // out = out x + y
};

// With no barrier, for calls that are independent of each other.
template <Op kOp, class T, class... Extent>
OMF_INLINE void issue(const AscendC::LocalTensor<T>& out, const AscendC::LocalTensor<T>& x,
                      const AscendC::LocalTensor<T>& y, const Extent&... extent) {
  if constexpr (kOp == Op::kAdd) AscendC::Add(out, x, y, extent...);
  if constexpr (kOp == Op::kSub) AscendC::Sub(out, x, y, extent...);
  if constexpr (kOp == Op::kMul) AscendC::Mul(out, x, y, extent...);
  if constexpr (kOp == Op::kDiv) AscendC::Div(out, x, y, extent...);
  if constexpr (kOp == Op::kMin) AscendC::Min(out, x, y, extent...);
  if constexpr (kOp == Op::kMax) AscendC::Max(out, x, y, extent...);
  if constexpr (kOp == Op::kAddProduct) AscendC::MulAddDst(out, x, y, extent...);
  if constexpr (kOp == Op::kScaleAndAdd) AscendC::FusedMulAdd(out, x, y, extent...);
}

// One instruction for each row, or for each strip of 64 down all rows, whichever makes fewer.
// An instruction repeats at most 255 times, which limits `rows`.
template <Op kOp, class T = float>
OMF_INLINE void apply(const Rows& out, const Rows& x, const Rows& y, int32_t rows, int32_t width) {
  constexpr int32_t kMaxPitch = 255 * kLaneStep;
  const auto to = out.first.ReinterpretCast<T>();
  const auto left = x.first.ReinterpretCast<T>();
  const auto right = y.first.ReinterpretCast<T>();
  if (rows * kRepeat <= width || out.pitch > kMaxPitch || x.pitch > kMaxPitch ||
      y.pitch > kMaxPitch) {
    for (int32_t i = 0; i < rows; ++i) {
      issue<kOp>(to[i * out.pitch], left[i * x.pitch], right[i * y.pitch], width);
    }
    return ordered::barrier();
  }
  const AscendC::BinaryRepeatParams strides(1, 1, 1, uint8_t(out.pitch / kLaneStep),
                                            uint8_t(x.pitch / kLaneStep),
                                            uint8_t(y.pitch / kLaneStep));
  for (int32_t at = 0; at < width; at += kRepeat) {
    const uint64_t strip = width - at < kRepeat ? width - at : kRepeat;
    issue<kOp>(to[at], left[at], right[at], strip, uint8_t(rows), strides);
  }
  ordered::barrier();
}

// Copies are x + 0 or max(x, x) on integers, so that every bit survives.
OMF_INLINE void copy(const Floats& to, const Floats& from, int32_t count) {
  ordered::Adds(as_ints(to), as_ints(from), int32_t(0), count);
}

OMF_INLINE void copy(const Rows& to, const Rows& from, int32_t rows, int32_t width) {
  apply<Op::kMax, int32_t>(to, from, from, rows, width);
}

// Reduces `count` consecutive runs into the first. The order depends on `count` alone.
template <Op kOp, class T>
OMF_INLINE void fold(const AscendC::LocalTensor<T>& runs, int32_t count, int32_t width) {
  for (; count > 1; count -= count / 2) {
    issue<kOp>(runs, runs, runs[(count - count / 2) * width], count / 2 * width);
    ordered::barrier();
  }
}

// Sums the `count` runs of each row into its first.
OMF_INLINE void fold_each_row(const Rows& x, int32_t rows, int32_t count, int32_t width) {
  for (; count > 1; count -= count / 2) {
    const Rows upper{x.first[(count - count / 2) * width], x.pitch};
    apply<Op::kAdd>(x, x, upper, rows, count / 2 * width);
  }
}

// Repeats the first run of each row until there are `count`.
OMF_INLINE void spread_each_row(const Rows& x, int32_t rows, int32_t count, int32_t width) {
  for (int32_t done = 1; done < count; done *= 2) {
    const Rows next{x.first[done * width], x.pitch};
    copy(next, x, rows, (count - done < done ? count - done : done) * width);
  }
}

// Writes the numbers from 0 up, or as floats from 1/2 up. On dav-2201 CreateVecIndex takes as long
// as 14 other calls, so a kernel that has room keeps one repeat of them.
class Counter {
 public:
  OMF_INLINE void keep_in([[maybe_unused]] const Floats& room) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 2201
    ordered::CreateVecIndex(room, 0.5f, uint32_t(kRepeat));
    kept_ = room;
    is_kept_ = true;
#endif
  }

  OMF_INLINE void write(const Floats& out, int32_t count) const {
    if (!is_kept_) return ordered::CreateVecIndex(out, 0.5f, uint32_t(count));
    copy(out, kept_, count < kRepeat ? count : kRepeat);
    go_on(out, kRepeat, count);
  }

  OMF_INLINE void write(const Ints& out, int32_t count) const {
    if (!is_kept_) return ordered::CreateVecIndex(out, int32_t(0), uint32_t(count));
    ordered::Cast(out, kept_, AscendC::RoundMode::CAST_FLOOR,
                  uint32_t(count < kRepeat ? count : kRepeat));
    go_on(out, kRepeat, count);
  }

 private:
  template <class T>
  OMF_INLINE static void go_on(const AscendC::LocalTensor<T>& out, int32_t done, int32_t count) {
    for (; done < count; done *= 2) {
      ordered::Adds(out[done], out, T(done), count - done < done ? count - done : done);
    }
  }

  Floats kept_;
  bool is_kept_ = false;
};

// (t + 1/2) / divisor at position t. Its floor is the integer quotient, for t below 2^21.
OMF_INLINE void write_quotients(const Floats& out, int32_t divisor, int32_t count,
                                const Counter& counter = {}) {
  counter.write(out, count);
  ordered::Muls(out, out, 1.0f / float(divisor), count);
}

// Compare skips what does not fill a repeat, so these two read on to the end of one.
OMF_INLINE uint32_t whole_repeats(int32_t count) {
  return uint32_t((count + kRepeat - 1) / kRepeat * kRepeat);
}

OMF_INLINE void mark_greater(const Bits& mask, const Floats& x, const Floats& y, int32_t count) {
  ordered::Compare(mask, x, y, AscendC::CMPMODE::GT, whole_repeats(count));
}

OMF_INLINE void mark_greater(const Bits& mask, const Floats& x, float y, int32_t count) {
  ordered::CompareScalar(mask, x, y, AscendC::CMPMODE::GT, whole_repeats(count));
}

OMF_INLINE void choose(const Floats& out, const Bits& mask, const Floats& marked,
                       const Floats& otherwise, int32_t count) {
  ordered::Select(out, mask, marked, otherwise, AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE,
                  uint32_t(count));
}

OMF_INLINE void choose(const Floats& out, const Bits& mask, const Floats& marked, float otherwise,
                       int32_t count) {
  ordered::Select(out, mask, marked, otherwise, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  uint32_t(count));
}

// For values that are not negative. The scalar unit waits for the answer.
OMF_INLINE bool any_positive(const Floats& x, const Floats& sum, const Floats& work,
                             int32_t count) {
  ordered::ReduceSum(sum, x, work, count);
  return ordered::first_value(sum) > 0.0f;
}

}  // namespace omf::matrix
