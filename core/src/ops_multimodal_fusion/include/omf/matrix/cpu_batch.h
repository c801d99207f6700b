// A batch of problems in the CPU's memory, and the memory that solving them takes.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <vector>

#include "omf/matrix/task.h"

namespace omf::matrix {

// Where each matrix of a tensor starts.
class BatchWalk {
 public:
  BatchWalk() = default;
  explicit BatchWalk(int64_t stride) : outermost_{1, stride} {}

  // Adds a dimension outside the others. Each that cannot be merged costs a division per matrix.
  void add(int64_t size, int64_t stride) {
    if (outermost_.size == 1) {
      outermost_ = {size, stride};
    } else if (stride == outermost_.size * outermost_.stride) {
      outermost_.size *= size;
    } else if (size > 1) {
      inner_.push_back(outermost_);
      outermost_ = {size, stride};
    }
  }

  // Whether each matrix starts this many elements after the one before it.
  bool steps_by(int64_t stride) const { return inner_.empty() && outermost_.stride == stride; }

  // The matrices from `index` on lie step() elements apart, for this many of them at most.
  int64_t run_from(int64_t index) const {
    return inner_.empty() ? INT64_MAX : inner_[0].size - index % inner_[0].size;
  }
  int64_t step() const { return inner_.empty() ? outermost_.stride : inner_[0].stride; }

  // In elements.
  int64_t offset(int64_t index) const {
    int64_t result = 0;
    for (const Dimension& dimension : inner_) {
      result += index % dimension.size * dimension.stride;
      index /= dimension.size;
    }
    return result + index * outermost_.stride;
  }

  // Of matrices [first, first + count). Spare lanes repeat the last.
  template <class T, int kLanes>
  void locate(T* data, int64_t first, int count, T* (&matrices)[kLanes]) const {
    if (count == kLanes && inner_.empty()) {
      const int64_t stride = outermost_.stride;
      data += first * stride;
      for (int lane = 0; lane < kLanes; ++lane, data += stride) matrices[lane] = data;
      return;
    }
    T* latest = data;
    for (int lane = 0; lane < kLanes; ++lane) {
      if (lane < count) latest = data + offset(first + lane);
      matrices[lane] = latest;
    }
  }

 private:
  struct Dimension {
    int64_t size, stride;
  };

  std::vector<Dimension> inner_;  // innermost first
  Dimension outermost_{1, 0};
};

// One problem's part of a tensor, where it lies. `data` is null if the task has no such operand.
template <class T>
struct Strided {
  T* data;
  int32_t rows, columns;
  int64_t down, across;

  T& operator()(int64_t i, int64_t j = 0) const { return data[i * down + j * across]; }
  Strided transposed() const { return {data, columns, rows, across, down}; }
};

struct CpuTask {
  Task task;
  const void* inputs[kMaxInputs];
  void* outputs[kMaxOutputs];
  BatchWalk input_walks[kMaxInputs], output_walks[kMaxOutputs];

  // For a solver that takes one problem at a time. T may be complex.
  template <class T>
  Strided<const T> input(int slot, int64_t index) const {
    return at(static_cast<const T*>(inputs[slot]), task.inputs[slot], input_walks[slot], index);
  }
  template <class T>
  Strided<T> output(int slot, int64_t index) const {
    return at(static_cast<T*>(outputs[slot]), task.outputs[slot], output_walks[slot], index);
  }

 private:
  template <class T>
  static Strided<T> at(T* data, const Operand& operand, const BatchWalk& walk, int64_t index) {
    if (!data) return {};
    constexpr int kParts = std::is_arithmetic_v<T> ? 1 : 2;
    return {data + walk.offset(index) / kParts, operand.rows, operand.columns,
            operand.down / kParts, operand.across / kParts};
  }
};

// Solves problems [begin, end). The build writes it, with cpu_group.h's solve_batch.
void solve_on_cpu(const CpuTask& task, int64_t begin, int64_t end);

// What a solver throws to fail the whole call.
struct Failure {
  const char* cause;
};

// What a solver throws when memory runs out.
struct NoWorkspace {
  int64_t bytes;
};

// Uninitialised, so that pages which are never touched cost nothing. It aligns itself, because an
// aligned allocation takes longer than solving one small matrix.
template <class T>
class Workspace {
 public:
  static constexpr uintptr_t kLine = 64;

  Workspace() = default;
  explicit Workspace(int64_t size) : bytes_(new (std::nothrow) char[size * sizeof(T) + kLine]) {
    if (!bytes_) throw NoWorkspace{int64_t(size * sizeof(T))};
  }
  T* get() const {
    char* const start = bytes_.get();
    return reinterpret_cast<T*>(start + -reinterpret_cast<uintptr_t>(start) % kLine);
  }
  T& operator[](int64_t i) const { return get()[i]; }

 private:
  std::unique_ptr<char[]> bytes_;
};

}  // namespace omf::matrix
