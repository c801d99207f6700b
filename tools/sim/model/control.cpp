// The core's identity and its mode registers.
#include <algorithm>
#include <utility>

#include "strided.h"

namespace omf_sim {

int64_t block_index() {
  enter("GetBlockIdx");
  return core.index;
}

int64_t block_count() {
  enter("GetBlockNum");
  return run.blocks;
}

int64_t elapsed_cycles() {
  enter("GetSystemCycle");
  return core.clocks[kScalar].cycle;
}

void trap(const char* assertion) {
  enter(assertion ? "ascendc_assert" : "Trap");
  if (assertion) fail("%s is false", assertion);
  fail("the kernel stopped itself (a tile formula does when live_tiles is too low)");
}

const char* enter_function(const char* name) {
  return in_kernel ? std::exchange(core.out_of_line, name) : nullptr;
}

int64_t control_bit(int bit) {
  enter("GetCtrlSpr");
  return core.control >> bit & 1;
}

void set_control_bit(int bit, int64_t value) {
  enter("SetCtrlSpr");
  check_range("the value", value, 0, 1);
  core.control = (core.control & ~(uint64_t{1} << bit)) | uint64_t(value) << bit;
}

void set_counter_mode(bool counts) {
  enter(counts ? "SetMaskCount" : "SetMaskNorm");
  core.counter_mode = counts;
}

void set_mask(uint64_t high, uint64_t low) {
  enter("SetVectorMask");
  core.mask = LaneBits{high} << 64 | low;
}

void set_mask_length(int64_t length) {
  enter("SetVectorMask");
  check_range("the length", length, 0, 128);
  core.mask = first_lanes(length);
}

void set_pad_value(uint64_t value) {
  enter("SetPadValue");
  core.pad_value = value;
}

void set_atomic(Op op, Type type) {
  enter("SetAtomic");
  core.atomic = op;
  core.atomic_type = type;
}

void set_dequantisation_scale(uint16_t half_bits) {
  enter("SetDeqScale");
  core.dequantisation_scale = half_bits;
}

}  // namespace omf_sim
