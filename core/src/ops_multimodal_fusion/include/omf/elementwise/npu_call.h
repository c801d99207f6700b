// Plain data that passes from the NPU binding and the aclnn API to a kernel library.
#pragma once

#include "omf/elementwise/signature.h"
#include "omf/npu/tiling.h"

namespace omf::engine {

enum class Source : int32_t {
  kStreamed,    // as many elements as the output, in its order
  kOneElement,  // in device memory
  kBits,        // one element, which the host passes by value
};

struct Sources {
  int32_t count;  // the inputs, and the factor if there is one
  Source kinds[kMaxOperands];
  uint32_t bits[kMaxOperands];
};

// What every kernel is given.
struct Job {
  Element type;
  Sources sources;
  npu::Tiling tiling;
};

// And one whose formula has scalars: the constants that follow from them, and a bit for each piece
// of work that only some scalars ask for. _omf_cli/trace/variants.py has these limits too.
constexpr int kMaxArguments = 64;
constexpr int kMaxOptions = 256;
template <class T>
struct Arguments {
  T values[kMaxArguments];
  uint32_t options[kMaxOptions / 32];
};

struct NpuCall;

// One traced formula.
struct Program {
  int32_t work_bits;  // of the buffer, for each element of a tile
  void (*launch)(const NpuCall& call, void* stream);
};

struct NpuCall {
  int64_t count;
  void* operands[kMaxOperands];
  void* out;
  Scalar scalars[kMaxScalars];
  Job job;
  const Program* program;
  Arguments<int32_t> arguments;  // or the bits of floats
};

// One course that a formula takes for its scalars. Each character of `constants` says where the
// next constant of its recording goes: '.' if the program has it built in, or else '0' + argument.
struct Variant {
  uint64_t shape, checksum;  // of the recording, and of the constants that are built in
  const Program* program;
  const char* constants;
  uint32_t options[kMaxOptions / 32];
};

struct NpuKernel {
  Signature signature;
  void (*choose)(NpuCall& call);  // sets its program and arguments, or throws
};

// For a kernel with scalars. `variants` ends with one that has no program.
void choose_variant(int kernel, const Signature& signature, const Variant* variants, NpuCall& call);

// What a kernel library exports as omf_kernel: its kernels by index, and null past the last.
using FindNpuKernel = const NpuKernel*(int index);

}  // namespace omf::engine
