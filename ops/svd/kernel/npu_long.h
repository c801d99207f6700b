// Matrices too long to share a core. Each is reduced by QR, and its triangle is solved in lanes.
#pragma once

#include "kernel/npu_householder.h"
#include "kernel/npu_solver.h"

namespace omf::op_svd {

using matrix::LongReader, matrix::Runs;

class LongSolver {
 public:
  OMF_INLINE LongSolver(AscendC::TPipe& pipe, const Plan& plan)
      : plan_(plan),
        slots_(plan.task),
        pool_(pipe, plan.tile, kLiveTiles),
        buffers_{pool_, {}, {}, kLaneStep},
        writer_(pipe, plan.output_bytes) {
    pipe.InitBuffer(work_, uint32_t((plan.staged + plan.scratch + plan.blocks) * kFloatBytes));
    staged_ = work_.Get<float>();
    buffers_.scratch = staged_[plan.staged];
    const Operand& a = plan.task.inputs[in::kA];
    a_ = {buffers_.scratch[plan.scratch], a.rows, a.columns, int32_t(whole_repeats(a.rows))};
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
    const int64_t size = a_.length * n;
    reader_.start(pipe, a, plan_.task.inputs[in::kA], kChunk, first * size);
    for (int64_t index = first; index < end; ++index) {
      const int64_t next = index + 1 < end ? (index + 1) * size : LongReader::kNone;
      reader_.read(index * size, next, a_, buffers_.scratch, buffers_.blocks, staged_);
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
    const Runs runs(plan_.task.outputs[slots_.of_long], kChunk);
    for (int32_t j = 0; j < runs.per_matrix; ++j) {
      Progress rows = runs.start(index * a_.length * a_.count, j);
      for (int32_t top = 0; rows.count > 0; top += rows.count, rows.advance()) {
        writer_.write(rows, to, runs.problem, a_[j][top], 0, a_.stride, buffers_.scratch, staged_);
      }
    }
  }

  const Plan& plan_;
  const FactorSlots slots_;
  npu::Pool pool_;
  Buffers buffers_;
  LongReader reader_;
  Writer writer_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> work_;
  Floats staged_;
  Columns a_;
};

}  // namespace omf::op_svd
