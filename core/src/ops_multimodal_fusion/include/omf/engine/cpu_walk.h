// Feeds a loop from tensors of any layout. What is not dense passes through a small buffer.
#pragma once

#include <algorithm>
#include <cstring>

#include "omf/engine/cpu_work.h"

namespace omf::engine {

// Word is an unsigned type of the elements' size.
template <class Word>
class Walk {
 public:
  explicit Walk(const Work& work) : work_(work) {
    for (int i = 0; i < work.operands; ++i) plan(i);
    plan(kOut);
  }

  void run(Loop* loop, int64_t position, int64_t end) {
    Block block = work_.first;
    for (; position < end; position += block.count) {
      block.count = std::min(end - position, longest_);
      if (by_rows_) block.count = std::min(block.count, work_.sizes[0] - position % work_.sizes[0]);
      for (int i = 0; i < work_.operands; ++i) {
        if (access_[i] == Access::kBuffered) gather(i, position, block.count);
        block.operands[i] = address(i, position);
      }
      block.out = address(kOut, position);
      loop(block);
      if (access_[kOut] == Access::kBuffered) scatter(position, block.count);
    }
  }

 private:
  static constexpr int64_t kBlock = 2048 / sizeof(Word);  // all buffers together stay in L1
  static constexpr int64_t kLongRow = 256;                // worth a call and a tail of its own

  enum class Access {
    kFlat,      // in place
    kRows,      // in place, a row at a time
    kPeriodic,  // repeats within a block, as a scalar or a short row does: gathered once
    kBuffered,  // gathered or scattered for each block
  };

  void plan(int i) {
    const int64_t* strides = work_.strides[i];
    bool flat = true;
    int64_t period = 1;
    for (int64_t d = 0, count = 1; d < work_.rank; ++d) {
      if (work_.sizes[d] == 1) continue;
      flat &= strides[d] == count;
      count *= work_.sizes[d];
      if (strides[d] != 0) period = count;
    }
    if (flat) {
      access_[i] = Access::kFlat;
    } else if (period <= kBlock && i != kOut) {
      access_[i] = Access::kPeriodic;
      periods_[i] = period;
      gather(i, 0, std::min(kBlock + period, work_.first.count));
      longest_ = kBlock;
    } else if (strides[0] == 1 && work_.sizes[0] >= kLongRow) {
      access_[i] = Access::kRows;
      by_rows_ = true;
    } else {
      access_[i] = Access::kBuffered;
      longest_ = kBlock;
    }
  }

  Word* first(int i) const {
    return static_cast<Word*>(i == kOut ? work_.first.out
                                        : const_cast<void*>(work_.first.operands[i]));
  }

  Word* element(int i, int64_t position) const {
    Word* found = first(i);
    for (int d = 0; position > 0; ++d) {
      found += position % work_.sizes[d] * work_.strides[i][d];
      position /= work_.sizes[d];
    }
    return found;
  }

  Word* address(int i, int64_t position) {
    if (access_[i] == Access::kFlat) return first(i) + position;
    if (access_[i] == Access::kRows) return element(i, position);
    const bool shifts = access_[i] == Access::kPeriodic && periods_[i] > 1;
    return buffers_[i] + (shifts ? position % periods_[i] : 0);
  }

  // Calls visit(in the tensor, in the buffer, length) for each part of a row in the range.
  template <class Visit>
  void for_each_row(int i, int64_t position, int64_t count, Visit visit) {
    const int64_t width = work_.sizes[0], height = work_.sizes[1];
    const int64_t along = work_.strides[i][0], down = work_.strides[i][1];
    for (int64_t done = 0; done < count;) {
      int64_t column = (position + done) % width;
      int64_t row = (position + done) / width % height;
      Word* start = element(i, position + done - column);
      for (; row < height && done < count; ++row, start += down, column = 0) {
        const int64_t length = std::min(count - done, width - column);
        visit(start + column * along, buffers_[i] + done, length);
        done += length;
      }
    }
  }

  // The compiler turns the small constant strides into shuffles.
  template <int kStride>
  void gather_with(int i, int64_t position, int64_t count) {
    const int64_t stride = kStride < 0 ? work_.strides[i][0] : kStride;
    for_each_row(i, position, count,
                 [stride](const Word* __restrict from, Word* __restrict to, int64_t length) {
                   for (int64_t j = 0; j < length; ++j) to[j] = from[j * stride];
                 });
  }

  void gather(int i, int64_t position, int64_t count) {
    const int64_t stride = work_.sizes[0] < 16 ? -1 : work_.strides[i][0];
    if (stride == 0) return gather_with<0>(i, position, count);
    if (stride == 1) return gather_with<1>(i, position, count);
    if (stride == 2) return gather_with<2>(i, position, count);
    gather_with<-1>(i, position, count);
  }

  void scatter(int64_t position, int64_t count) {
    const int64_t stride = work_.strides[kOut][0];
    for_each_row(kOut, position, count,
                 [stride](Word* __restrict to, const Word* __restrict from, int64_t length) {
                   for (int64_t j = 0; j < length; ++j) to[j * stride] = from[j];
                 });
  }

  const Work& work_;
  Access access_[kOut + 1];
  int64_t periods_[kOut + 1];
  int64_t longest_ = INT64_MAX;
  bool by_rows_ = false;
  alignas(64) Word buffers_[kOut + 1][2 * kBlock];
};

inline void walk(Loop* loop, const Work& work, int64_t begin, int64_t end) {
  if (work.rank == 0) return loop(part_of(work.first, begin, end));
  if (size_of(work.first.type) == 2) return Walk<uint16_t>(work).run(loop, begin, end);
  if (size_of(work.first.type) == 4) return Walk<uint32_t>(work).run(loop, begin, end);
  Walk<uint64_t>(work).run(loop, begin, end);
}

}  // namespace omf::engine
