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

// Where a group's part of a dense batch starts, or its element `skipped`.
OMF_INLINE AscendC::GlobalTensor<uint16_t> start_in(GM_ADDR base, const Operand& operand,
                                                    const Progress& group, int32_t skipped) {
  AscendC::GlobalTensor<uint16_t> start;
  const int64_t bytes = (group.start_of(operand) + skipped) * bytes_of(operand.type);
  start.SetGlobalBuffer(reinterpret_cast<__gm__ uint16_t*>(base + bytes));
  return start;
}

}  // namespace detail

// One input. Each group, or its first piece, is copied in while the one before it is solved.
class Reader {
 public:
  OMF_INLINE void start(AscendC::TPipe& pipe, int32_t bytes, GM_ADDR base, const Operand& operand,
                        const Progress& group, const Pieces& pieces = {0, true}) {
    pipe.InitBuffer(queue_, 1, uint32_t(bytes));
    base_ = base;
    operand_ = operand;
    pieces_ = pieces;
    fetch(group);
  }

  // Puts the group in rows of `to`; spare lanes repeat the last matrix. `offsets` is room for one
  // row and one entry more, or in pieces for two lines. `staged`, for half types only, is room for
  // all that the queue holds.
  OMF_INLINE void read(const Progress& group, const Floats& to, const Floats& offsets,
                       const Floats& staged, bool evens_first = false) {
    if (pieces_.lines == 0) {
      read_whole(group, to, offsets, staged, evens_first);
    } else {
      read_pieces(group, to, offsets, staged, evens_first);
    }
    Progress next = group;
    next.advance();
    if (next.count > 0) fetch(next);
  }

  // After the last group of one Progress has been read, this begins another.
  OMF_INLINE void fetch(const Progress& group, int32_t first_line = 0) {
    const int32_t bytes = detail::bytes_of(operand_.type), count = group.count_of(operand_);
    const int32_t size = operand_.rows * operand_.columns, piece = pieces_.lines * line_length();
    const auto from = detail::start_in(base_, operand_, group, first_line * line_length());
    const Units units = queue_.AllocTensor<uint16_t>();
    if (pieces_.lines == 0) {
      AscendC::DataCopyPad(units, from,
                           AscendC::DataCopyExtParams{1, uint32_t(count * size * bytes), 0, 0, 0},
                           AscendC::DataCopyPadExtParams<uint16_t>{false, 0, 0, 0});
    } else {
      const AscendC::DataCopyExtParams extent{uint16_t(count), uint32_t(piece * bytes),
                                              uint32_t((size - piece) * bytes), 0, 0};
      const auto padding = uint8_t((padded_piece() - piece) * bytes / 2);
      AscendC::DataCopyPad(units, from, extent,
                           AscendC::DataCopyPadExtParams<uint16_t>{true, 0, padding, 0});
    }
    queue_.EnQue(units);
  }

  Counter counter;

 private:
  OMF_INLINE int32_t line_length() const {
    return pieces_.are_rows ? operand_.columns : operand_.rows;
  }

  // In the buffer each matrix's piece starts a block.
  OMF_INLINE int32_t padded_piece() const {
    const int32_t block = kLaneStep * kFloatBytes / detail::bytes_of(operand_.type);
    return (pieces_.lines * line_length() + block - 1) / block * block;
  }

  OMF_INLINE void read_whole(const Progress& group, const Floats& to, const Floats& offsets,
                             const Floats& staged, bool evens_first) {
    const int32_t columns = operand_.columns, size = operand_.rows * columns;
    const int32_t pitch = columns * group.lanes;
    find_offsets(offsets, group, size, columns, int32_t(operand_.across), evens_first);
    Units units = queue_.DeQue<uint16_t>();
    const Floats dense = as_floats(units, staged, group.count_of(operand_) * size);
    for (int32_t i = 0; i < operand_.rows; ++i) {
      ordered::Gather(to[i * pitch], dense, as_words(offsets),
                      uint32_t(i * operand_.down * kFloatBytes), uint32_t(pitch));
    }
    queue_.FreeTensor(units);
  }

  // The last piece overlaps the one before it, so that the same offsets serve all.
  OMF_INLINE void read_pieces(const Progress& group, const Floats& to, const Floats& offsets,
                              const Floats& staged, bool evens_first) {
    const int32_t lanes = group.lanes, columns = operand_.columns, length = line_length();
    const int32_t last = (pieces_.are_rows ? operand_.rows : columns) - pieces_.lines;
    const Floats column = offsets[length * lanes];
    find_offsets(offsets, group, padded_piece(), length, 1, evens_first && pieces_.are_rows);
    for (int32_t next = 0; next < last + pieces_.lines; next += pieces_.lines) {
      const int32_t first = next < last ? next : last;
      if (next > 0) fetch(group, first);
      Units units = queue_.DeQue<uint16_t>();
      const Floats dense = as_floats(units, staged, group.count_of(operand_) * padded_piece());
      for (int32_t line = next; line < first + pieces_.lines; ++line) {
        ordered::Gather(pieces_.are_rows ? to[line * length * lanes] : column, dense,
                        as_words(offsets), uint32_t((line - first) * length * kFloatBytes),
                        uint32_t(length * lanes));
        if (pieces_.are_rows) continue;
        const int32_t j = evens_first ? place_with_evens_first(line, columns) : line;
        for (int32_t top = 0; top < length; top += kMaxRepeats) {
          copy({to[(top * columns + j) * lanes], columns * lanes}, {column[top * lanes], lanes},
               length - top < kMaxRepeats ? length - top : kMaxRepeats, lanes);
        }
      }
      queue_.FreeTensor(units);
    }
  }

  // Of a line whose entries lie `step` elements apart, in matrices that lie `pitch` apart.
  OMF_INLINE void find_offsets(const Floats& offsets, const Progress& group, int32_t pitch,
                               int32_t length, int32_t step, bool evens_first) const {
    const int32_t lanes = group.lanes;
    const Ints starts = as_ints(offsets)[length * lanes];
    const int32_t count = group.count_of(operand_);
    counter.write(starts, lanes);
    if (count < lanes) ordered::Mins(starts, starts, count - 1, lanes);
    ordered::Muls(starts, starts, pitch * kFloatBytes, lanes);
    for (int32_t j = 0; j < length; ++j) {
      const int32_t place = evens_first ? place_with_evens_first(j, length) : j;
      ordered::Adds(as_ints(offsets)[place * lanes], starts, j * step * kFloatBytes, lanes);
    }
  }

  OMF_INLINE Floats as_floats(const Units& units, const Floats& staged, int32_t count) const {
    const bool is_half = detail::bytes_of(operand_.type) == 2;
    const Floats dense = is_half ? staged : units.ReinterpretCast<float>();
    if (is_half) npu::widen(dense, units, operand_.type, uint32_t(count));
    if (operand_.type == Element::kInt32) {
      ordered::Cast(dense, as_ints(dense), AscendC::RoundMode::CAST_RINT, uint32_t(count));
    }
    return dense;
  }

  AscendC::TQue<AscendC::TPosition::VECIN, 1> queue_;
  GM_ADDR base_;
  Operand operand_;
  Pieces pieces_;
};

// All outputs, one after another.
class Writer {
 public:
  OMF_INLINE Writer(AscendC::TPipe& pipe, int32_t bytes) : bytes_(bytes) {
    pipe.InitBuffer(queue_, 1, uint32_t(bytes));
  }

  // Entry (i, j) is at values[i * down + j * across]. As many matrices go at once as the queue
  // holds. `offsets` and, for half types only, `staged` are room for as many elements.
  OMF_INLINE void write(const Progress& group, GM_ADDR base, const Operand& operand,
                        const Floats& values, int32_t down, int32_t across, const Floats& offsets,
                        const Floats& staged) {
    if (!group.writes(operand)) return;
    const int32_t count = group.count_of(operand), size = operand.rows * operand.columns;
    const int32_t bytes = detail::bytes_of(operand.type), fitting = bytes_ / (size * bytes);
    const Axis rows{operand.rows, down}, columns{operand.columns, across};
    const bool by_rows = operand.down > operand.across;
    for (int32_t done = 0; done < count; done += fitting) {
      const int32_t matrices = count - done < fitting ? count - done : fitting;
      const auto total = uint32_t(matrices * size);
      Units units = queue_.AllocTensor<uint16_t>();
      const Floats dense = bytes == 2 ? staged : units.ReinterpretCast<float>();
      if (done == 0) {
        find_offsets(as_ints(offsets), dense, matrices, by_rows ? rows : columns,
                     by_rows ? columns : rows);
      }
      ordered::Gather(dense, values, as_words(offsets), uint32_t(done * kFloatBytes), total);
      if (bytes == 2) npu::narrow(units, dense, operand.type, total);
      if (operand.type == Element::kInt32) {
        ordered::Cast(as_ints(dense), dense, AscendC::RoundMode::CAST_RINT, total);
      }
      queue_.EnQue(units);
      units = queue_.DeQue<uint16_t>();
      AscendC::DataCopyPad(detail::start_in(base, operand, group, done * size), units,
                           AscendC::DataCopyExtParams{1, total * bytes, 0, 0, 0});
      queue_.FreeTensor(units);
    }
  }

  Counter counter;

 private:
  // One index of a matrix in lanes: how far it runs, and the floats from one value to the next.
  struct Axis {
    int32_t size, step;
  };

  // The byte offset in lanes of each dense position t. It is linear in t and in t's quotients by
  // the inner size and the matrix size. Worked out for one block of lanes, then doubled.
  OMF_INLINE void find_offsets(const Ints& offsets, const Floats& spare, int32_t count,
                               const Axis& outer, const Axis& inner) const {
    const int32_t size = outer.size * inner.size;
    const int32_t block = (count < kLaneStep ? count : kLaneStep) * size;
    // Terms with one divisor are added first, and some then vanish.
    int32_t by_one = inner.step, by_inner = outer.step - inner.size * inner.step;
    int32_t by_size = 1 - outer.size * outer.step;
    if (outer.size == 1) by_inner += by_size, by_size = 0;
    if (inner.size == 1) by_one += by_inner, by_inner = 0;
    counter.write(offsets, block);
    ordered::Muls(offsets, offsets, by_one * kFloatBytes, block);
    if (by_inner != 0) add_quotients(offsets, spare, inner.size, by_inner, block);
    if (by_size != 0) add_quotients(offsets, spare, size, by_size, block);
    for (int32_t done = kLaneStep; done < count; done *= 2) {
      const int32_t more = count - done < done ? count - done : done;
      ordered::Adds(offsets[done * size], offsets, done * kFloatBytes, more * size);
    }
  }

  OMF_INLINE void add_quotients(const Ints& offsets, const Floats& spare, int32_t divisor,
                                int32_t step, int32_t count) const {
    const Ints quotients = as_ints(spare);
    write_quotients(spare, divisor, count, counter);
    ordered::Cast(quotients, spare, AscendC::RoundMode::CAST_FLOOR, uint32_t(count));
    ordered::Muls(quotients, quotients, step * kFloatBytes, count);
    ordered::Add(offsets, offsets, quotients, count);
  }

  AscendC::TQue<AscendC::TPosition::VECOUT, 1> queue_;
  int32_t bytes_;
};

}  // namespace omf::matrix
