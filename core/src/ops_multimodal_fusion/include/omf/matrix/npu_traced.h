// The kernel that runs a solver's traced code on a batch. _omf_cli/trace/solvers.py writes its
// `Programs`, which have:
//   run(program, ports)          the code of one task
//   run_whole(program, ports)    the same with its rare steps
//   OnTiles                      the solver, or NoSolver if no task leaves rare steps to tiles
#pragma once

#include "omf/npu/generated.h"

#include "omf/matrix/npu_group.h"
#include "omf/matrix/npu_traced_plan.h"

namespace omf::matrix {

// `count` problems in lanes, from lane `first`, with one of their independent columns. Entries lie
// `pitch` apart, column by column.
struct Ports {
  const TracedPlan& plan;
  Floats all;
  int32_t pitch, column, first, count;

  OMF_INLINE Floats in(int slot) const { return at(plan.inputs[slot], plan.task.inputs[slot]); }
  OMF_INLINE Floats out(int slot) const { return at(plan.outputs[slot], plan.task.outputs[slot]); }
  // Positive for the problems that need a rare step.
  OMF_INLINE Floats marks() const {
    return all[plan.outputs[kMaxOutputs] + column * pitch + first];
  }
  OMF_INLINE Floats work() const { return all[plan.work]; }

  OMF_INLINE Floats at(int32_t place, const Operand& x) const {
    return all[place + (x.is_cut ? column * x.rows * pitch : 0) + first];
  }
  OMF_INLINE Ports part(int32_t from, int32_t most) const {
    return {plan, all, pitch, column, first + from, count - from < most ? count - from : most};
  }
  OMF_INLINE Ports of_column(int32_t j) const { return {plan, all, pitch, j, first, count}; }
  OMF_INLINE bool has_marks() const {
    return any_positive(marks(), work(), work()[kLaneStep], count);
  }
};

struct NoSolver {
  template <class Group>
  OMF_INLINE static void solve(Group&) {}
};

// Solves problems that are in lanes already, and replaces the results of those that are marked.
class MarkedGroup : public TileGroup {
 public:
  OMF_INLINE MarkedGroup(AscendC::TPipe& pipe, const TracedPlan& plan)
      : TileGroup(pipe, plan.task, plan.tile, plan.live_tiles,
                  (plan.scratch - kRepeat) / kLanesOnTiles,
                  (plan.blocks - kRepeat) / kLanesOnTiles) {}

  template <class Solver>
  OMF_INLINE void solve(const Ports& ports) {
    ports_ = &ports;
    buffers_.scratch = ports.work();
    buffers_.blocks = buffers_.scratch[ports.plan.scratch];
    begin(ports.count);
    Solver::solve(*this);
  }

  OMF_INLINE MarkedGroup& of_any_order() { return *this; }

  OMF_INLINE NpuBlock read(int input) {
    const NpuBlock a = block(task().inputs[input].rows, task().inputs[input].columns);
    for (int32_t j = 0; j < a.columns; ++j) {
      copy(detail::entries_of_row(a.transposed(), j),
           {ports_->in(input)[j * a.rows * ports_->pitch], ports_->pitch}, a.rows, ports_->count);
    }
    return a;
  }

  OMF_INLINE NpuBlock read_triangle(int input, bool /*is_upper*/) { return read(input); }

  OMF_INLINE void write(int output, const NpuBlock& a) {
    if (!wants(output)) return;
    const Operand& x = task().outputs[output];
    const Bits marked = as_bits(buffers_.scratch);
    mark_greater(marked, ports_->marks(), 0.0f, ports_->count);
    for (int32_t t = 0; t < x.rows * x.columns; ++t) {
      const Floats to = ports_->out(output)[t * ports_->pitch];
      choose(to, marked, a.place(t % x.rows, t / x.rows).floats(), to, ports_->count);
    }
  }

 private:
  const Ports* ports_ = nullptr;
};

template <class Programs>
OMF_INLINE void solve_marked(const Ports& ports, MarkedGroup& tiles) {
  constexpr int32_t kSearched = 4 * kRepeat;  // each look stalls the scalar unit
  const bool is_traced = ports.plan.again == Again::kTraced;
  const int32_t step = is_traced ? kRepeat : kLanesOnTiles;
  for (int32_t from = 0; from < ports.count; from += kSearched) {
    const Ports some = ports.part(from, kSearched);
    if (some.count < ports.count && !some.has_marks()) continue;
    for (int32_t next = 0; next < some.count; next += step) {
      const Ports few = some.part(next, step);
      if (few.count < some.count && !few.has_marks()) continue;
      if (!is_traced) tiles.solve<typename Programs::OnTiles>(few);
      for (int32_t j = ports.plan.columns - 1; is_traced && j >= 0; --j) {
        Programs::run_whole(ports.plan.whole_program, few.of_column(j));
      }
    }
  }
}

template <class Programs>
__global__ __vector__ void traced_kernel(GM_ADDR in0, GM_ADDR in1, GM_ADDR in2, GM_ADDR out0,
                                         GM_ADDR out1, GM_ADDR out2, GM_ADDR out3, GM_ADDR out4,
                                         GM_ADDR out5, GM_ADDR out6, GM_ADDR out7,
                                         TracedPlan plan) {
  AscendC::TPipe pipe;
  const npu::UnsaturatedCasts casts;
  GM_ADDR inputs[kMaxInputs] = {in0, in1, in2};
  GM_ADDR outputs[kMaxOutputs] = {out0, out1, out2, out3, out4, out5, out6, out7};
  MarkedGroup tiles(pipe, plan);
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, uint32_t(plan.end * kFloatBytes));
  const Floats all = buffer.Get<float>(), offsets = all[plan.work];
  const Floats staged = all[plan.staged < plan.end ? plan.staged : plan.work];

  Progress group(plan.share);
  Writer writer(pipe, plan.output_bytes);
  Reader readers[kMaxInputs];
  for (int i = 0; i < kMaxInputs; ++i) {
    const Operand& x = plan.task.inputs[i];
    const Operand turned{x.columns, x.rows, x.across, x.down, x.type};
    if (x.rows > 0) readers[i].start(pipe, plan.input_bytes[i], inputs[i], turned, group);
  }
  for (; group.count > 0; group.advance()) {
    const int32_t pitch = group.lanes = (group.count + kRepeat - 1) / kRepeat * kRepeat;
    for (int i = 0; i < kMaxInputs; ++i) {
      if (tiles.has(i)) readers[i].read(group, all[plan.inputs[i]], offsets, staged);
    }
    const Ports ports{plan, all, pitch, 0, 0, int32_t(whole_repeats(group.count))};
    // Outputs without the independent size come from the first column, so it is the last.
    for (int32_t j = plan.columns - 1; j >= 0; --j) Programs::run(plan.program, ports.of_column(j));
    if (plan.again != Again::kNever) {
      for (int32_t j = 1; j < plan.columns; ++j) {
        ordered::Max(ports.marks(), ports.marks(), ports.of_column(j).marks(), ports.count);
      }
      if (ports.has_marks()) solve_marked<Programs>(ports, tiles);
    }
    for (int i = 0; i < kMaxOutputs; ++i) {
      const Operand& x = plan.task.outputs[i];
      if (x.rows == 0) continue;
      writer.write(group, outputs[i], x, all[plan.outputs[i]], pitch, x.rows * pitch, offsets,
                   staged);
    }
  }
}

// Whether one of `cases` took the task.
template <class Programs, int kCases>
bool launch_among(const TracedCase (&cases)[kCases], int64_t buffer_bytes, const Launch& launch,
                  void* stream) {
  for (const TracedCase& traced : cases) {
    if (!is_case_of(traced, launch.plan)) continue;
    const TracedPlan plan = plan_traced(traced, launch.plan, buffer_bytes);
    if (plan.share.lanes == 0) return false;
    uint8_t* const* in = launch.inputs;
    uint8_t* const* out = launch.outputs;
    traced_kernel<Programs><<<static_cast<uint32_t>(plan.share.cores), 0, stream>>>(
        in[0], in[1], in[2], out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7], plan);
    return true;
  }
  return false;
}

}  // namespace omf::matrix
