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

// The part of a call that goes on to the device.
struct Sources {
  int32_t count;  // the inputs, and the factor if there is one
  Source kinds[kMaxOperands];
  uint32_t bits[kMaxOperands];
};

struct NpuCall {
  Element type;
  int64_t count;
  Sources sources;
  void* operands[kMaxOperands];
  void* out;
  Scalar scalars[kMaxScalars];
  npu::Tiling tiling;
  void* stream;
};

struct NpuKernel {
  Signature signature;
  int (*live_tiles)(const NpuCall& call);
  void (*launch)(const NpuCall& call);
};

// What a kernel library exports as omf_kernel: its kernels by index, and null past the last.
using FindNpuKernel = const NpuKernel*(int index);

}  // namespace omf::engine
