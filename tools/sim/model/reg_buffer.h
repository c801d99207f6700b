// The Unified Buffer as a vector function reaches it: through pointers, in no fixed order.
#pragma once

#include "omf_sim/reg/model.h"

namespace omf_sim::reg {

// The address of the current instruction, and the tensor that it lies in.
class Target {
 public:
  Target(const void* pointer, int64_t alignment);

  int64_t address() const { return address_; }
  void check_bounds(int64_t offset, int64_t count) const;
  // A load may run past its tensor, and gets poison there.
  void read(int64_t offset, uint8_t* bytes, Doubt* doubts, int64_t count) const;
  void write(int64_t offset, const uint8_t* bytes, const Doubt* doubts, int64_t count) const;

 private:
  int64_t address_;
  Local tensor_;
};

// Notes a tensor that GetPhyAddr gave a pointer to.
void remember_tensor(const Local& tensor);
void forget_accesses();

// A vector function's scalar code may read through a `__ubuf__` pointer. Its page is then lent a
// copy of the buffer until the next instruction.
void lend_for_scalar_read(void* touched);
void settle_scalar_reads();
void forget_scalar_reads();

}  // namespace omf_sim::reg
