// Matrices too long to share a core. Each is reduced by QR, and its triangle is solved in lanes.
#pragma once

#include "kernel/npu_householder.h"
#include "kernel/npu_solver.h"

namespace omf::op_svd {

// A batch of long matrices in memory, as runs of short problems for a Reader or a Writer. A matrix
// is one run of rows if it is row-major, and otherwise a run of numbers for each column.
struct Runs {
  OMF_INLINE explicit Runs(const Operand& matrix)
      : width(matrix.down == 1 ? 1 : matrix.columns),
        per_matrix(matrix.columns / width),
        length(matrix.rows),
        problem{1, width, width, 1, matrix.type} {}

  OMF_INLINE Progress start(int64_t run) const {
    return Progress(run * length, (run + 1) * length, kChunk / width / kLaneStep * kLaneStep);
  }

  int32_t width, per_matrix, length;
  Operand problem;
};

class LongSolver {
 public:
  OMF_INLINE LongSolver(AscendC::TPipe& pipe, const Plan& plan)
      : plan_(plan),
        slots_(plan.task),
        in_(plan.task.inputs[in::kA]),
        pool_(pipe, plan.tile, kLiveTiles),
        buffers_{pool_, {}, {}, kLaneStep},
        writer_(pipe, plan.output_bytes) {
    pipe.InitBuffer(work_, uint32_t((plan.staged + plan.scratch + plan.blocks) * kFloatBytes));
    staged_ = work_.Get<float>();
    buffers_.scratch = staged_[plan.staged];
    a_ = {buffers_.scratch[plan.scratch], in_.length, plan.task.inputs[in::kA].columns,
          int32_t(whole_repeats(in_.length))};
    buffers_.blocks = a_[a_.count];
  }

  OMF_INLINE void run(AscendC::TPipe& pipe, GM_ADDR a, GM_ADDR long_factor, GM_ADDR s,
                      GM_ADDR short_factor) {
    const Share& share = plan_.share;
    const int64_t first = static_cast<int64_t>(AscendC::GetBlockIdx()) * share.per_core;
    const int64_t end = share.count - first < share.per_core ? share.count : first + share.per_core;
    const int32_t n = a_.count, long_columns = plan_.task.outputs[slots_.of_long].columns;
    const NpuBlock r{{&buffers_, 0}, n, n, n, 1};
    const Group group(r, {r.first + n * n, plan_.task.needs.blocks, 1, 1, 1}, long_columns);
    reader_.start(pipe, plan_.input_bytes[in::kA], a, in_.problem,
                  in_.start(first * in_.per_matrix));
    for (int64_t index = first; index < end; ++index) {
      read(index, end);
      scale(group);
      const PivotedQr qr(a_, group);
      const Factors factors(group);
      write_short(index, s, out::kS, factors.values());
      if (long_columns == 0) continue;
      write_short(index, short_factor, slots_.of_short, factors.short_factor());
      qr.multiply(factors.long_factor());
      write_long(index, long_factor);
    }
  }

 private:
  // Up to a whole block, the last row is repeated.
  OMF_INLINE void read(int64_t index, int64_t end) {
    for (int32_t j = 0; j < in_.per_matrix; ++j) {
      const int64_t run = index * in_.per_matrix + j;
      int32_t top = 0;
      for (Progress rows = in_.start(run); rows.count > 0; top += rows.count, rows.advance()) {
        reader_.read(rows, buffers_.scratch, buffers_.blocks, staged_);
        copy({a_[j][top], a_.stride}, {buffers_.scratch, rows.lanes}, in_.width, rows.lanes);
      }
      if (run + 1 < end * in_.per_matrix) reader_.fetch(in_.start(run + 1));
    }
  }

  // Sizes are compared as whole numbers, among which NaN is the largest.
  OMF_INLINE void scale(const Group& group) {
    const int32_t blocks = (a_.length + kLaneStep - 1) / kLaneStep, padded = blocks * kLaneStep;
    const Ints sizes = as_ints(buffers_.blocks);
    ordered::Duplicate(sizes, int32_t(0), padded);
    for (int32_t j = 0; j < a_.count; ++j) {
      ordered::Abs(buffers_.scratch, a_[j], padded);
      ordered::Max(sizes, sizes, as_ints(buffers_.scratch), padded);
    }
    fold<Op::kMax>(sizes, blocks, kLaneStep);
    int32_t top = ordered::first_value(sizes);
    for (int32_t i = 1; i < kLaneStep; ++i) {
      const int32_t size = sizes.GetValue(i);
      top = size > top ? size : top;
    }
    pool_.count = kRepeat;
    const Tile largest_entry(pool_);
    ordered::Duplicate(largest_entry.data<int32_t>(), top, kRepeat);
    const float inverse = ordered::first_value(choose_unit(group, largest_entry).data());
    for (int32_t j = 0; j < a_.count; ++j) {
      ordered::Muls(a_[j], a_[j], inverse, a_.length);
      ordered::Muls(a_[j], a_[j], kNpuScale, a_.length);
    }
  }

  OMF_INLINE void write_short(int64_t index, GM_ADDR to, int output, const NpuBlock& x) {
    writer_.write(Progress(index, index + 1, kLaneStep), to, plan_.task.outputs[output],
                  x.first.floats(), x.down * kLaneStep, x.across * kLaneStep, buffers_.scratch,
                  staged_);
  }

  OMF_INLINE void write_long(int64_t index, GM_ADDR to) {
    const Runs runs(plan_.task.outputs[slots_.of_long]);
    for (int32_t j = 0; j < runs.per_matrix; ++j) {
      Progress rows = runs.start(index * runs.per_matrix + j);
      for (int32_t top = 0; rows.count > 0; top += rows.count, rows.advance()) {
        writer_.write(rows, to, runs.problem, a_[j][top], 0, a_.stride, buffers_.scratch, staged_);
      }
    }
  }

  const Plan& plan_;
  const FactorSlots slots_;
  const Runs in_;
  npu::Pool pool_;
  Buffers buffers_;
  Reader reader_;
  Writer writer_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> work_;
  Floats staged_;
  Columns a_;
};

}  // namespace omf::op_svd
