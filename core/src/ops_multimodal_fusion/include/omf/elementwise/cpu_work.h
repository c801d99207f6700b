// Plain data that passes from the CPU binding to the kernels, which are built per instruction set.
#pragma once

#include "omf/elementwise/signature.h"

namespace omf::engine {

// Flat buffers of one type.
struct Block {
  Element type;
  int64_t count;
  const void* operands[kMaxOperands];  // null after the last one
  void* out;
  const Scalar* scalars;
};
using Loop = void(const Block&);

// Every dimension here has two elements or more, so a count that fits 64 bits needs no more.
constexpr int kMaxRank = 64;
constexpr int kOut = kMaxOperands;

// A whole call. Its dimensions are collapsed and in the output's order, the innermost first.
struct Work {
  Block first;  // the addresses of the first elements, and the count of all
  int operands;
  int rank;  // 0 if every tensor is one flat buffer; otherwise at least 2
  int64_t sizes[kMaxRank];
  int64_t strides[kMaxOperands + 1][kMaxRank];  // in elements; the output's are at kOut
};

// Computes the elements from `begin` to `end` of the work.
using CpuKernel = void(const Work& work, int64_t begin, int64_t end);

// The elements from `begin` to `end` of flat buffers.
inline Block part_of(Block block, int64_t begin, int64_t end) {
  const int64_t offset = begin * size_of(block.type);
  for (const void*& operand : block.operands) {
    if (operand) operand = static_cast<const char*>(operand) + offset;
  }
  block.out = static_cast<char*>(block.out) + offset;
  block.count = end - begin;
  return block;
}

// In the order of kSignatures.
extern CpuKernel* const* const kCpuKernels;

}  // namespace omf::engine
