// Runs a solver in lanes, or on one problem after another.
#pragma once

#include "omf/matrix/npu_group.h"

#include "kernel/npu_in_lanes.h"

#include "kernel/factor.h"
#include "kernel/least_squares.h"
#include "kernel/npu_alone.h"
#include "omf/matrix/npu_long.h"

namespace omf::op_qr {

using matrix::Launch, matrix::LongReader, matrix::Operand, matrix::Plan, matrix::Tag;

// A group (task.h) of one problem.
class AloneGroup {
 public:
  using Value = Tile;
  using Matrix = AloneBlock;

  OMF_INLINE AloneGroup(AscendC::TPipe& pipe, const Plan& plan, GM_ADDR const* inputs,
                        GM_ADDR const* outputs)
      : plan_(plan),
        outputs_(outputs),
        progress_(plan.share),
        pool_(pipe, plan.tile, plan.task.needs.live_tiles),
        buffers_{pool_, {}, {}, {}, {}, {}, {}, {}},
        writer_(pipe, plan.output_bytes) {
    pool_.count = kRepeat;
    pipe.InitBuffer(work_, uint32_t((plan.staged + plan.scratch + plan.blocks) * kFloatBytes));
    staged_ = work_.Get<float>();
    buffers_.start(staged_[plan.staged]);
    for (int i = 0; i < kInputs; ++i) {
      if (!has(i)) continue;
      readers_[i].start(pipe, inputs[i], long_way(i), kChunk, progress_.start_of(task().inputs[i]));
    }
  }

  template <class Solver>
  OMF_INLINE void solve_all() {
    for (; progress_.count > 0; progress_.advance()) {
      used_ = 0;
      Solver::solve(*this);
    }
  }

  OMF_INLINE const matrix::Task& task() const { return plan_.task; }
  OMF_INLINE bool has(int input) const { return task().inputs[input].rows > 0; }
  OMF_INLINE bool wants(int output) const { return task().outputs[output].rows > 0; }
  OMF_INLINE bool any(const npu::Mask& mask) const { return npu::any(mask); }

  OMF_INLINE Tile splat(float value) {
    const Tile result(pool_);
    ordered::Duplicate(result.data(), value, kRepeat);
    return result;
  }

  OMF_INLINE AloneBlock block(int32_t rows, int32_t columns) {
    const AlonePlace first{&buffers_, used_};
    const int32_t down = (columns + kLaneStep - 1) / kLaneStep * kLaneStep;
    used_ += rows * down;
    if (used_ > plan_.blocks - kRepeat) AscendC::Trap();  // too small `needs`
    return {first, rows, columns, down, 1};
  }

  // The entries of each column of A and of b become adjacent.
  OMF_INLINE AloneBlock read(int input) {
    const Operand& operand = task().inputs[input];
    const AloneBlock a = block(long_way(input).columns, long_way(input).rows);
    matrix::Progress next = progress_;
    next.advance();
    readers_[input].read(progress_.start_of(operand),
                         next.count > 0 ? next.start_of(operand) : LongReader::kNone,
                         {a.first.start_of_block(), a.columns, a.rows, a.down}, buffers_.offsets,
                         buffers_.offsets[kChunk], staged_);
    return input == in::kA ? a : a.transposed();
  }

  // An output that is larger than a chunk must lie by rows.
  OMF_INLINE void write(int output, const AloneBlock& a, int32_t first_row = 0) {
    if (!wants(output) || !progress_.writes(task().outputs[output])) return;
    Operand part = task().outputs[output];
    const int32_t bytes = matrix::detail::bytes_of(part.type), fitting = kChunk / a.columns;
    GM_ADDR start = outputs_[output] + progress_.start_of(part) * bytes;
    for (int32_t i = 0; i < a.rows; i += fitting) {
      part.rows = a.rows - i < fitting ? a.rows - i : fitting;
      writer_.write(matrix::Progress(0, 1, 1), start + (first_row + i) * a.columns * bytes, part,
                    a.place(i).start_of_block(), a.down, 1, buffers_.offsets, staged_);
    }
  }

 private:
  static constexpr int kInputs = 2;

  OMF_INLINE Operand long_way(int input) const {
    const Operand& x = task().inputs[input];
    return input == in::kA ? Operand{x.columns, x.rows, x.across, x.down, x.type} : x;
  }

  const Plan& plan_;
  GM_ADDR const* outputs_;
  matrix::Progress progress_;
  npu::Pool pool_;
  AloneBuffers buffers_;
  LongReader readers_[kInputs];
  matrix::Writer writer_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> work_;
  Floats staged_;
  int32_t used_ = 0;  // entries
};

OMF_INLINE int32_t rows_at_once(const AloneGroup&, int32_t rows) {
  return rows < kStrip ? rows : kStrip;
}

OMF_INLINE void write_rows(AloneGroup& group, int output, const AloneBlock& rows, int32_t first) {
  group.write(output, rows, first);
}

template <class Solver>
void launch_either_way(const Launch& launch, void* stream) {
  is_alone(launch.plan.task) ? matrix::launch_group<Solver, AloneGroup>(launch, stream)
                             : matrix::launch_solver(Tag<Solver>(), launch, stream);
}

inline void launch_solver(Tag<Factor>, const Launch& launch, void* stream) {
  launch_either_way<Factor>(launch, stream);
}

inline void launch_solver(Tag<LeastSquares>, const Launch& launch, void* stream) {
  launch_either_way<LeastSquares>(launch, stream);
}

}  // namespace omf::op_qr
