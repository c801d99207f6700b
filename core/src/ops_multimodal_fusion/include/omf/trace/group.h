// The group of problems (omf/matrix/task.h) that records what a solver does. Its sizes and settings
// are those of one task, so every entry of a block is a variable, and every loop over them unrolls.
#pragma once

#include <typeinfo>
#include <utility>

#include "omf/trace/block.h"

#include "omf/matrix/task.h"
#include "omf/matrix/wide.h"

namespace omf::matrix {

// What all the runs of one recording must agree on.
struct Course {
  Task task;
  bool is_whole;                 // whether rare steps are recorded too
  std::set<trace::Site> rare{};  // each any() that guards one
  // A branch may take blocks, and those after it must not move when it is skipped.
  std::map<std::pair<trace::Site, int>, int32_t> blocks{};
  int32_t entries = 0;
};

class TracedGroup {
 public:
  using Value = Traced;
  using Matrix = TracedBlock;
  static inline TracedGroup* current = nullptr;

  struct Rare {
    trace::Site guard;
  };

  explicit TracedGroup(Course& course) : course_(course) { current = this; }

  TracedGroup& of_any_order() { return *this; }
  const Task& task() const { return course_.task; }
  bool has(int input) const { return task().inputs[input].rows > 0; }
  bool wants(int output) const { return task().outputs[output].rows > 0; }
  int32_t setting(int slot) const { return task().settings[slot]; }
  Traced splat(float value) const { return value; }

  bool any(const npu::TracedMask& mask) {
    const trace::Site here = Traced::recorder().site();
    if (course_.rare.count(here)) {
      is_left_ = select(mask, 1.0f, is_left_);
      return false;
    }
    const bool answer = npu::any(mask);
    guard_ = answer ? here : 0;
    return answer;
  }

  // Says that the step which the latest any() guards is rare and long. That any() then says no, and
  // the problems in its mask are solved again from the start.
  void begin_rare_step() const {
    if (!course_.is_whole) throw Rare{guard_};
  }

  TracedBlock block(int32_t rows, int32_t columns) {
    const trace::Site here = Traced::recorder().site();
    const auto [at, is_new] = course_.blocks.emplace(std::pair(here, taken_[here]++), 0);
    if (is_new) at->second = std::exchange(course_.entries, course_.entries + rows * columns);
    if (course_.entries > kRoom) throw trace::Untraceable("its blocks are too many");
    const TracedBlock a{{reinterpret_cast<Traced*>(room_) + at->second}, rows, columns, columns, 1};
    fill(a, 0);  // so that every variable has a value. Where none is read, this is dead work
    return a;
  }

  // In the kernel's tensors, entries lie column by column.
  TracedBlock read(int input) {
    const TracedBlock a = block(task().inputs[input].rows, task().inputs[input].columns);
    for (int32_t j = 0; j < a.columns; ++j) {
      for (int32_t i = 0; i < a.rows; ++i) a.set(i, j, Traced::input(input, i + j * a.rows));
    }
    return a;
  }

  TracedBlock read_triangle(int input, bool /*is_upper*/) { return read(input); }

  void write(int output, const TracedBlock& a) const {
    const Operand& x = task().outputs[output];
    for (int32_t j = 0; j < x.columns; ++j) {
      for (int32_t i = 0; i < x.rows; ++i) a.place(i, j).entry->output(output, i + j * x.rows);
    }
  }

  // One more output marks the problems that are to be solved again.
  void finish() const {
    if (!course_.rare.empty()) is_left_.output(kMaxOutputs);
  }

 private:
  static constexpr int32_t kRoom = 4096;

  Course& course_;
  std::map<trace::Site, int> taken_;
  trace::Site guard_ = 0;
  Traced is_left_ = 0.0f;
  alignas(Traced) char room_[kRoom * sizeof(Traced)];
};

// Wide numbers take some 50 times the code of plain ones.
inline WideBlock<TracedPlace> wide_block(const TracedBlock& hi, const TracedBlock& lo,
                                         const TracedBlock& exponents,
                                         const npu::TracedMask& chosen, float cancelled) {
  TracedGroup::current->begin_rare_step();
  return wide_block<TracedPlace>(hi, lo, exponents, chosen, cancelled);
}

template <class Solver>
trace::Recording record(const Task& task, bool is_whole, int checks) {
  Course course{task, is_whole};
  for (;;) {
    try {
      return trace::Recorder::explore(typeid(Solver).name(), checks, [&] {
        TracedGroup group(course);
        Solver::solve(group);
        group.finish();
      });
    } catch (const TracedGroup::Rare& step) {
      if (!step.guard) throw trace::Untraceable("it has a rare step that no any() guards");
      course.rare.insert(step.guard);
    }
  }
}

}  // namespace omf::matrix
