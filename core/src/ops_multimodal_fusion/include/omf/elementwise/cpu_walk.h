// Feeds a loop from tensors of any layout. What is not dense passes through a small buffer.
#pragma once

#include <algorithm>
#include <type_traits>

#include "omf/cpu/simd.h"
#include "omf/elementwise/cpu_work.h"
#include "omf/portable.h"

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
    if (by_rows_) return run_by_rows(loop, position, end);
    Block block = work_.first;
    for (; position < end; position += block.count) {
      block.count = std::min(end - position, longest_);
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
  static constexpr int kLine = 64 / sizeof(Word), kTurn = 8 * kLine;
  static constexpr int64_t kLongRow = 256;  // worth a call and a tail of its own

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
      by_rows_ |= work_.sizes[0] >= 4 * kBlock;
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
    const bool shifts = access_[i] == Access::kPeriodic && periods_[i] > 1;
    return buffers_[i] + (shifts ? position % periods_[i] : 0);
  }

  // No block leaves its row, so addresses follow by addition: divisions would cost as much as
  // `add`.
  void run_by_rows(Loop* loop, int64_t position, int64_t end) {
    const int64_t width = work_.sizes[0], height = work_.sizes[1];
    while (position < end) {
      int64_t column = position % width, row = position / width % height;
      Word* rows[kOut + 1] = {};
      for (int i = 0; i < work_.operands; ++i) rows[i] = element(i, position - column);
      rows[kOut] = element(kOut, position - column);
      for (int64_t down = 0; row + down < height && position < end; ++down, column = 0) {
        while (column < width && position < end) {
          const int64_t count = std::min({width - column, end - position, longest_});
          run_in_row(loop, position, count, [&](int i) {
            return rows[i] + down * work_.strides[i][1] + column * work_.strides[i][0];
          });
          column += count;
          position += count;
        }
      }
    }
  }

  template <class Find>
  void run_in_row(Loop* loop, int64_t position, int64_t count, Find in_tensor) {
    const auto place = [&](int i) {
      return access_[i] == Access::kRows ? in_tensor(i) : address(i, position);
    };
    Block block{work_.first.type, count, {}, place(kOut), work_.first.scalars};
    const Word* from[kOut];
    for (int i = 0; i < work_.operands; ++i) {
      block.operands[i] = place(i);
      from[i] = access_[i] == Access::kBuffered ? in_tensor(i) : nullptr;
    }
    // A few cache lines of each tensor in turn, so that their waits for memory overlap.
    const auto take_turn = [&](int64_t done, auto length) {
      for (int64_t j = 0; j < length; j += kLine) {
        __builtin_prefetch(static_cast<Word*>(block.out) + done + j, 1);
      }
      for (int i = 0; i < work_.operands; ++i) {
        if (!from[i]) continue;
        with_stride(
            i, [&](auto step) { pack(from[i] + done * step, step, buffers_[i] + done, length); });
      }
    };
    if (longest_ == kBlock) {
      int64_t done = 0;
      for (; done + kTurn <= count; done += kTurn) {
        take_turn(done, std::integral_constant<int, kTurn>{});
      }
      take_turn(done, count - done);
    }
    loop(block);
    if (access_[kOut] == Access::kBuffered) unpack(buffers_[kOut], in_tensor(kOut), count);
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
  template <class Use>
  OMF_INLINE void with_stride(int i, Use use) const {
    const int64_t stride = work_.strides[i][0];
    if (work_.sizes[0] < 16 || stride > 2) return use(stride);
    if (stride == 0) return use(std::integral_constant<int, 0>{});
    if (stride == 1) return use(std::integral_constant<int, 1>{});
    use(std::integral_constant<int, 2>{});
  }

  template <class Stride>
  static void pack(const Word* __restrict from, Stride stride, Word* __restrict to, int64_t count) {
    int64_t j = 0;
#if defined(__AVX2__)
    // The second load ends on the last element wanted. The compiler's own loop avoids reading past
    // it by leaving eight elements of each turn to scalar code.
    if constexpr (sizeof(Word) == 4 && std::is_same_v<Stride, std::integral_constant<int, 2>>) {
      for (; j + 8 <= count; j += 8) {
        const auto* source = reinterpret_cast<const float*>(from + 2 * j);
        const __m256 mixed = _mm256_shuffle_ps(_mm256_loadu_ps(source), _mm256_loadu_ps(source + 7),
                                               _MM_SHUFFLE(3, 1, 2, 0));
        _mm256_storeu_si256(reinterpret_cast<__m256i*>(to + j),
                            _mm256_permute4x64_epi64(__m256i(mixed), _MM_SHUFFLE(3, 1, 2, 0)));
      }
    }
#endif
    for (; j < count; ++j) to[j] = from[j * stride];
  }

  void unpack(const Word* __restrict from, Word* __restrict to, int64_t count) const {
    const int64_t stride = work_.strides[kOut][0];
    for (int64_t j = 0; j < count; ++j) to[j * stride] = from[j];
  }

  void gather(int i, int64_t position, int64_t count) {
    with_stride(i, [&](auto stride) {
      for_each_row(i, position, count, [&](const Word* from, Word* to, int64_t length) {
        pack(from, stride, to, length);
      });
    });
  }

  void scatter(int64_t position, int64_t count) {
    for_each_row(kOut, position, count,
                 [&](Word* to, const Word* from, int64_t length) { unpack(from, to, length); });
  }

  const Work& work_;
  Access access_[kOut + 1];
  int64_t periods_[kOut + 1];
  int64_t longest_ = INT64_MAX;
  bool by_rows_ = false;
  alignas(64) Word buffers_[kOut + 1][2 * kBlock];
};

// Left alone, the compiler makes a copy for each kernel, which is half of the time to build one.
__attribute__((noinline, noclone)) inline void walk(Loop* loop, const Work& work, int64_t begin,
                                                    int64_t end) {
  if (work.rank == 0) return loop(part_of(work.first, begin, end));
  if (size_of(work.first.type) == 2) return Walk<uint16_t>(work).run(loop, begin, end);
  if (size_of(work.first.type) == 4) return Walk<uint32_t>(work).run(loop, begin, end);
  Walk<uint64_t>(work).run(loop, begin, end);
}

}  // namespace omf::engine
