// Moves a matrix that is too long to share a core, so that the lanes run down its columns.
#pragma once

#include "omf/matrix/npu_transfer.h"

namespace omf::matrix {

// Each starts a block, and has room to the end of one.
struct Columns {
  Floats first;
  int32_t length, count, stride;

  OMF_INLINE Floats operator[](int32_t j) const { return first[j * stride]; }
};

// A long matrix in memory, as runs of short problems for a Reader or a Writer. It is one run of
// rows if it is row-major, and otherwise a run of numbers for each column.
struct Runs {
  OMF_INLINE Runs() {}
  // Up to `chunk` elements move at once.
  OMF_INLINE Runs(const Operand& matrix, int32_t chunk)
      : width(matrix.down == 1 ? 1 : matrix.columns),
        per_matrix(matrix.columns / width),
        length(matrix.rows),
        at_once(chunk / width / kLaneStep * kLaneStep),
        problem{1, width, width, 1, matrix.type} {}

  // Of the matrix that begins at this element.
  OMF_INLINE Progress start(int64_t element, int32_t run = 0) const {
    const int64_t first = element / width + run * length;
    return Progress(first, first + length, at_once);
  }

  int32_t width, per_matrix, length, at_once;
  Operand problem;
};

// One input. A matrix is named by the element at which it begins.
class LongReader {
 public:
  static constexpr int64_t kNone = -1;

  OMF_INLINE void start(AscendC::TPipe& pipe, GM_ADDR base, const Operand& matrix, int32_t chunk,
                        int64_t first) {
    runs_ = Runs(matrix, chunk);
    reader_.start(pipe, chunk * detail::bytes_of(matrix.type), base, runs_.problem,
                  runs_.start(first));
  }

  // Up to a whole block, the last row is repeated. `lanes` and `staged` are room for a chunk, and
  // `offsets` for two. The `next` matrix begins to come in.
  OMF_INLINE void read(int64_t matrix, int64_t next, const Columns& to, const Floats& lanes,
                       const Floats& offsets, const Floats& staged) {
    for (int32_t j = 0; j < runs_.per_matrix; ++j) {
      int32_t top = 0;
      for (Progress rows = runs_.start(matrix, j); rows.count > 0; rows.advance()) {
        reader_.read(rows, lanes, offsets, staged);
        copy({to[j][top], to.stride}, {lanes, rows.lanes}, runs_.width, rows.lanes);
        top += rows.count;
      }
      if (j + 1 < runs_.per_matrix) reader_.fetch(runs_.start(matrix, j + 1));
    }
    if (next != kNone) reader_.fetch(runs_.start(next));
  }

 private:
  Runs runs_;
  Reader reader_;
};

}  // namespace omf::matrix
