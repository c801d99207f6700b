// Runs one case: `driver NAME N < input > output`. The launch's counters go to standard error.
#pragma once

#include <acl/acl.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "kernel_operator.h"

using namespace AscendC;

extern "C" const char* omf_sim_last_launch();

struct Buffers {
  uint8_t *in, *out;
  uint32_t n;
  aclrtStream stream;
};

struct Case {
  Case(const char* name, void (*launch)(const Buffers&)) : name(name), launch(launch), next(all) {
    all = this;
  }

  static inline const Case* all = nullptr;
  const char* name;
  void (*launch)(const Buffers&);
  const Case* next;
};

#define HOST_CASE(name, ...) const Case name##_case(#name, [](const Buffers& b) { __VA_ARGS__; })

#define KERNEL(name, blocks)                                                                 \
  __global__ __vector__ void name(GM_ADDR, GM_ADDR, uint32_t);                               \
  HOST_CASE(name, name<<<blocks, 0, b.stream>>>(b.in, b.out, b.n));                          \
  __global__ __vector__ void name([[maybe_unused]] GM_ADDR in, [[maybe_unused]] GM_ADDR out, \
                                  [[maybe_unused]] uint32_t n)

template <class T>
__aicore__ inline GlobalTensor<T> global(GM_ADDR address) {
  GlobalTensor<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
  return tensor;
}

// Both device buffers are as long as the input, and the output starts as zeros.
int main(int, char** argv) {
  static char bytes[1 << 22], zeros[1 << 22];
  const size_t size = std::fread(bytes, 1, sizeof bytes, stdin);
  Buffers b{nullptr, nullptr, uint32_t(std::atoi(argv[2])), nullptr};
  if (aclInit(nullptr) || aclrtSetDevice(0) || aclrtCreateStream(&b.stream) ||
      aclrtMalloc(reinterpret_cast<void**>(&b.in), size, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMalloc(reinterpret_cast<void**>(&b.out), size, ACL_MEM_MALLOC_HUGE_FIRST) ||
      aclrtMemcpy(b.in, size, bytes, size, ACL_MEMCPY_HOST_TO_DEVICE) ||
      aclrtMemcpy(b.out, size, zeros, size, ACL_MEMCPY_HOST_TO_DEVICE)) {
    return 2;
  }
  const Case* chosen = Case::all;
  while (chosen && std::strcmp(chosen->name, argv[1])) chosen = chosen->next;
  if (!chosen) return 2;
  chosen->launch(b);
  if (aclrtSynchronizeStream(b.stream)) return 1;
  if (aclrtMemcpy(bytes, size, b.out, size, ACL_MEMCPY_DEVICE_TO_HOST)) return 2;
  std::fwrite(bytes, 1, size, stdout);
  std::fputs(omf_sim_last_launch(), stderr);
}
