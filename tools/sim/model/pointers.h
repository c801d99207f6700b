// Plain pointers in a kernel: `__gm__` ones that its scalar code follows, and `__ubuf__` ones.
//
// A device address faults when it is touched. In a kernel the model then lends that page a copy of
// the memory, and at the next call takes it back and records what was stored.
#pragma once

#include <cstdint>

namespace omf_sim {

// One lives for each launch, because the host may install a signal handler of its own at any time.
struct KernelPointers {
  KernelPointers();
  ~KernelPointers();
};

extern bool pages_are_lent;
void settle_lent_pages();

// The byte of the Unified Buffer that a pointer from GetPhyAddr stands for.
int64_t buffer_address(const void* pointer);

}  // namespace omf_sim
