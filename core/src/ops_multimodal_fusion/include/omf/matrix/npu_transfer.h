// Moves groups of matrices between global memory, where each is dense, and lanes.
// Every type is copied as 16-bit units, so that one kernel serves them all.
#pragma once

#include "omf/matrix/npu_rows.h"

namespace omf::matrix {

using Units = AscendC::LocalTensor<uint16_t>;

// The matrices that one core is solving: [first, first + count), in `lanes` lanes.
class Progress {
 public:
  OMF_INLINE explicit Progress(const Share& share)
      : first(static_cast<int64_t>(AscendC::GetBlockIdx()) * share.per_core),
        end_(share.count - first < share.per_core ? share.count : first + share.per_core),
        max_count_(share.lanes),
        strips_(share.strips),
        columns_(share.columns),
        first_column_(share.first_column) {
    advance();
  }

  OMF_INLINE Progress(int64_t begin, int64_t end, int32_t max_count)
      : first(begin), end_(end), max_count_(max_count) {
    advance();
  }

  // To the next group. Past the last one, count is 0.
  OMF_INLINE void advance() {
    first += count;
    count = end_ - first < max_count_ ? int32_t(end_ - first) : max_count_;
    if (strips_ > 0) {  // a group has strips of one problem only
      const int32_t left = strips_ - int32_t(first % strips_);
      count = left < count ? left : count;
    }
    lanes = (count + kLaneStep - 1) / kLaneStep * kLaneStep;
  }

  // How many of an operand's matrices the group has, and the element at which they begin.
  OMF_INLINE int32_t count_of(const Operand& x) const {
    return strips_ > 0 && !x.is_cut ? 1 : count;
  }
  OMF_INLINE int64_t start_of(const Operand& x) const {
    if (strips_ == 0) return first * x.rows * x.columns;
    if (!x.is_cut) return first / strips_ * x.rows * x.columns;
    return (first / strips_ * columns_ + first_column_ + first % strips_ * x.columns) * x.rows;
  }
  OMF_INLINE bool writes(const Operand& x) const {
    return strips_ == 0 || x.is_cut || (first_column_ == 0 && first % strips_ == 0);
  }

  int64_t first;
  int32_t count = 0, lanes = 0;

 private:
  int64_t end_;
  int32_t max_count_;
  int32_t strips_ = 0, columns_ = 0, first_column_ = 0;
};

// Where column j stands in a row that has the even columns first, as Jacobi's rounds want them.
OMF_INLINE int32_t place_with_evens_first(int32_t j, int32_t columns) {
  return j % 2 * ((columns + 1) / 2) + j / 2;
}

namespace detail {

OMF_INLINE int32_t bytes_of(Element type) {
  return type == Element::kFloat16 || type == Element::kBFloat16 ? 2 : 4;
}

// A group's part of a dense batch.
struct Span {
  AscendC::GlobalTensor<uint16_t> start;
  AscendC::DataCopyExtParams extent;

  OMF_INLINE Span(GM_ADDR base, const Operand& operand, const Progress& group) {
    const int32_t bytes = bytes_of(operand.type), size = operand.rows * operand.columns;
    start.SetGlobalBuffer(
        reinterpret_cast<__gm__ uint16_t*>(base + group.start_of(operand) * bytes));
    extent = {1, uint32_t(group.count_of(operand) * size * bytes), 0, 0, 0};
  }
};

}  // namespace detail

// One input. Each group is copied in while the one before it is solved.
class Reader {
 public:
  OMF_INLINE void start(AscendC::TPipe& pipe, int32_t bytes, GM_ADDR base, const Operand& operand,
                        const Progress& group) {
    pipe.InitBuffer(queue_, 1, uint32_t(bytes));
    base_ = base;
    operand_ = operand;
    fetch(group);
  }

  // Puts the group in rows of `to`; spare lanes repeat the last matrix. `offsets` is room for one
  // row and one entry more, and `staged`, for half types only, for the whole group.
  OMF_INLINE void read(const Progress& group, const Floats& to, const Floats& offsets,
                       const Floats& staged, bool evens_first = false) {
    const int32_t columns = operand_.columns, size = operand_.rows * columns;
    const int32_t lanes = group.lanes, pitch = columns * lanes;
    const Ints starts = as_ints(offsets)[pitch];
    ordered::CreateVecIndex(starts, int32_t(0), uint32_t(lanes));
    ordered::Mins(starts, starts, group.count_of(operand_) - 1, lanes);
    ordered::Muls(starts, starts, size * kFloatBytes, lanes);
    for (int32_t j = 0; j < columns; ++j) {
      const int32_t place = evens_first ? place_with_evens_first(j, columns) : j;
      ordered::Adds(as_ints(offsets)[place * lanes], starts,
                    int32_t(j * operand_.across) * kFloatBytes, lanes);
    }

    Units units = queue_.DeQue<uint16_t>();
    const bool is_half = detail::bytes_of(operand_.type) == 2;
    const Floats dense = is_half ? staged : units.ReinterpretCast<float>();
    const auto total = uint32_t(group.count_of(operand_) * size);
    if (is_half) npu::widen(dense, units, operand_.type, total);
    if (operand_.type == Element::kInt32) {
      ordered::Cast(dense, as_ints(dense), AscendC::RoundMode::CAST_RINT, total);
    }
    for (int32_t i = 0; i < operand_.rows; ++i) {
      ordered::Gather(to[i * pitch], dense, as_words(offsets),
                      uint32_t(i * operand_.down * kFloatBytes), uint32_t(pitch));
    }
    queue_.FreeTensor(units);

    Progress next = group;
    next.advance();
    if (next.count > 0) fetch(next);
  }

  // After the last group of one Progress has been read, this begins another.
  OMF_INLINE void fetch(const Progress& group) {
    const detail::Span span(base_, operand_, group);
    const Units units = queue_.AllocTensor<uint16_t>();
    AscendC::DataCopyPad(units, span.start, span.extent,
                         AscendC::DataCopyPadExtParams<uint16_t>{false, 0, 0, 0});
    queue_.EnQue(units);
  }

 private:
  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  GM_ADDR base_;
  Operand operand_;
};

// All outputs, one after another.
class Writer {
 public:
  OMF_INLINE Writer(AscendC::TPipe& pipe, int32_t bytes) {
    pipe.InitBuffer(queue_, 1, uint32_t(bytes));
  }

  // Entry (i, j) is at values[i * down + j * across]. `offsets` and, for half types only, `staged`
  // are room for the whole group.
  OMF_INLINE void write(const Progress& group, GM_ADDR base, const Operand& operand,
                        const Floats& values, int32_t down, int32_t across, const Floats& offsets,
                        const Floats& staged) {
    if (!group.writes(operand)) return;
    const int32_t count = group.count_of(operand);
    const auto total = uint32_t(count * operand.rows * operand.columns);
    const bool is_half = detail::bytes_of(operand.type) == 2;
    Units units = queue_.AllocTensor<uint16_t>();
    const Floats dense = is_half ? staged : units.ReinterpretCast<float>();
    const Axis rows{operand.rows, down}, columns{operand.columns, across};
    const bool by_rows = operand.down > operand.across;
    find_offsets(as_ints(offsets), dense, count, by_rows ? rows : columns,
                 by_rows ? columns : rows);
    ordered::Gather(dense, values, as_words(offsets), uint32_t(0), total);
    if (is_half) npu::narrow(units, dense, operand.type, total);
    if (operand.type == Element::kInt32) {
      ordered::Cast(as_ints(dense), dense, AscendC::RoundMode::CAST_RINT, total);
    }
    queue_.EnQue(units);
    units = queue_.DeQue<uint16_t>();
    const detail::Span span(base, operand, group);
    AscendC::DataCopyPad(span.start, units, span.extent);
    queue_.FreeTensor(units);
  }

 private:
  // One index of a matrix in lanes: how far it runs, and the floats from one value to the next.
  struct Axis {
    int32_t size, step;
  };

  // The byte offset in lanes of each dense position t. It is linear in t and in t's quotients by
  // the inner size and the matrix size. Worked out for one block of lanes, then doubled.
  OMF_INLINE static void find_offsets(const Ints& offsets, const Floats& spare, int32_t count,
                                      const Axis& outer, const Axis& inner) {
    const int32_t size = outer.size * inner.size, block = kLaneStep * size;
    ordered::CreateVecIndex(offsets, int32_t(0), uint32_t(block));
    ordered::Muls(offsets, offsets, inner.step * kFloatBytes, block);
    add_quotients(offsets, spare, inner.size, outer.step - inner.size * inner.step, block);
    add_quotients(offsets, spare, size, 1 - outer.size * outer.step, block);
    for (int32_t done = kLaneStep; done < count; done *= 2) {
      const int32_t more = count - done < done ? count - done : done;
      ordered::Adds(offsets[done * size], offsets, done * kFloatBytes, more * size);
    }
  }

  OMF_INLINE static void add_quotients(const Ints& offsets, const Floats& spare, int32_t divisor,
                                       int32_t step, int32_t count) {
    const Ints quotients = as_ints(spare);
    write_quotients(spare, divisor, count);
    ordered::Cast(quotients, spare, AscendC::RoundMode::CAST_FLOOR, uint32_t(count));
    ordered::Muls(quotients, quotients, step * kFloatBytes, count);
    ordered::Add(offsets, offsets, quotients, count);
  }

  AscendC::TQue<AscendC::TPosition::VECOUT, 1> queue_;
};

}  // namespace omf::matrix
