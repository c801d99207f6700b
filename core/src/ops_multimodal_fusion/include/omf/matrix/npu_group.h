// The NPU's group of problems (task.h), and the kernel that runs a solver on a batch.
#pragma once

#include "omf/matrix/npu_block.h"
#include "omf/matrix/npu_transfer.h"

namespace omf::matrix {

// All but reading and writing.
class TileGroup {
 public:
  using Value = Tile;
  using Matrix = NpuBlock;

  OMF_INLINE const Task& task() const { return task_; }
  OMF_INLINE bool has(int input) const { return task().inputs[input].rows > 0; }
  OMF_INLINE bool wants(int output) const { return task().outputs[output].rows > 0; }
  OMF_INLINE int32_t setting(int slot) const { return task().settings[slot]; }

  OMF_INLINE Tile splat(float value) {
    const Tile result(pool_);
    ordered::Duplicate(result.data(), value, pool_.count);
    return result;
  }

  OMF_INLINE bool any(const npu::Mask& mask) {
    return any_positive(select(mask, splat(1), 0.0f).data(), buffers_.scratch,
                        buffers_.scratch[kLaneStep], buffers_.lanes);
  }

  OMF_INLINE NpuBlock block(int32_t rows, int32_t columns) {
    const NpuPlace first{&buffers_, used_};
    used_ += rows * columns;
    if (used_ > room_) AscendC::Trap();  // too small `needs`
    return {first, rows, columns, columns, 1};
  }

 protected:
  // `scratch` and `room` are in entries.
  OMF_INLINE TileGroup(AscendC::TPipe& pipe, const Task& task, int32_t tile, int32_t live_tiles,
                       int32_t scratch, int32_t room)
      : task_(task),
        pool_(pipe, tile, live_tiles),
        buffers_{pool_, {}, {}, 0, scratch},
        room_(room) {}

  OMF_INLINE void begin(int32_t lanes) {
    buffers_.lanes = lanes;
    pool_.count = int32_t(whole_repeats(lanes));
    used_ = 0;
  }

  const Task& task_;
  npu::Pool pool_;
  Buffers buffers_;
  int32_t room_, used_ = 0;
};

class NpuGroup : public TileGroup {
 public:
  OMF_INLINE NpuGroup(AscendC::TPipe& pipe, const Plan& plan, GM_ADDR const* inputs,
                      GM_ADDR const* outputs)
      : TileGroup(pipe, plan.task, plan.tile, plan.task.needs.live_tiles,
                  (plan.scratch - kRepeat) / plan.share.lanes,
                  (plan.blocks - kRepeat) / plan.share.lanes),
        outputs_(outputs),
        progress_(plan.share),
        writer_(pipe, plan.output_bytes) {
    pipe.InitBuffer(work_, uint32_t((plan.staged + plan.scratch + plan.blocks) * kFloatBytes));
    staged_ = work_.Get<float>();
    buffers_.scratch = staged_[plan.staged];
    buffers_.blocks = buffers_.scratch[plan.scratch];
    for (int i = 0; i < kMaxInputs; ++i) {
      if (!has(i)) continue;
      readers_[i].start(pipe, plan.input_bytes[i], inputs[i], task().inputs[i], progress_,
                        plan.input_pieces[i]);
    }
    // The repeat that ends the blocks is never written. The first copies hide the time for this.
    buffers_.counter.keep_in(buffers_.blocks[plan.blocks - kRepeat]);
    writer_.counter = buffers_.counter;
    for (Reader& reader : readers_) reader.counter = buffers_.counter;
  }

  template <class Solver>
  OMF_INLINE void solve_all() {
    for (; progress_.count > 0; progress_.advance()) {
      begin(progress_.lanes);
      Solver::solve(*this);
    }
  }

  OMF_INLINE NpuGroup& of_any_order() { return *this; }

  OMF_INLINE NpuBlock read(int input, bool evens_first = false) {
    const NpuBlock a = block(task().inputs[input].rows, task().inputs[input].columns);
    readers_[input].read(progress_, a.first.floats(), buffers_.scratch, staged_, evens_first);
    return a;
  }

  OMF_INLINE NpuBlock read_triangle(int input, bool /*is_upper*/) { return read(input); }

  OMF_INLINE void write(int output, const NpuBlock& a) {
    if (!wants(output)) return;
    writer_.write(progress_, outputs_[output], task().outputs[output], a.first.floats(),
                  a.down * buffers_.lanes, a.across * buffers_.lanes, buffers_.scratch, staged_);
  }

 private:
  GM_ADDR const* outputs_;
  Progress progress_;
  Reader readers_[kMaxInputs];
  Writer writer_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> work_;
  Floats staged_;
};

template <class Solver, class Group>
__global__ __vector__ void solver_kernel(GM_ADDR in0, GM_ADDR in1, GM_ADDR in2, GM_ADDR out0,
                                         GM_ADDR out1, GM_ADDR out2, GM_ADDR out3, GM_ADDR out4,
                                         GM_ADDR out5, GM_ADDR out6, GM_ADDR out7, Plan plan) {
  AscendC::TPipe pipe;
  const npu::UnsaturatedCasts casts;
  GM_ADDR inputs[kMaxInputs] = {in0, in1, in2};
  GM_ADDR outputs[kMaxOutputs] = {out0, out1, out2, out3, out4, out5, out6, out7};
  Group group(pipe, plan, inputs, outputs);
  group.template solve_all<Solver>();
}

template <class Solver, class Group>
void launch_group(const Launch& launch, void* stream) {
  uint8_t* const* in = launch.inputs;
  uint8_t* const* out = launch.outputs;
  const auto cores = static_cast<uint32_t>(launch.plan.share.cores);
  solver_kernel<Solver, Group><<<cores, 0, stream>>>(in[0], in[1], in[2], out[0], out[1], out[2],
                                                     out[3], out[4], out[5], out[6], out[7],
                                                     launch.plan);
}

// Whether the task has traced code (npu_traced.h), which has then been launched.
__attribute__((visibility("hidden"))) bool launch_traced(const Launch& launch, void* stream);

// A solver with a kernel or a group of its own overloads this for its tag.
template <class Solver>
void launch_solver(Tag<Solver>, const Launch& launch, void* stream) {
  if (!launch_traced(launch, stream)) launch_group<Solver, NpuGroup>(launch, stream);
}

}  // namespace omf::matrix
