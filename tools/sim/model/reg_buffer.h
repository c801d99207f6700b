// The Unified Buffer as a vector function reaches it: through pointers, in no fixed order.
#pragma once

#include <cstring>

#include "reg_function.h"

namespace omf_sim::reg {

// The instruction that last touched each byte. Most touch whole blocks, so it is kept by block.
class LastAccess {
 public:
  uint32_t operator[](int64_t at) const {
    return is_split_[at / kBlock] ? bytes_[at] : blocks_[at / kBlock];
  }
  // The first later byte whose instruction may be another.
  int64_t next_change(int64_t at) const {
    return is_split_[at / kBlock] ? at + 1 : round_up(at + 1, kBlock);
  }

  // False only if this function has touched none of the bytes since `barrier`.
  bool may_follow(uint32_t barrier, uint64_t first, uint64_t count) const {
    const uint32_t* const blocks = blocks_ + first / kBlock;
    uint32_t latest = 0;
    for (int i = 0; i < ceil_div(first % kBlock + count, kBlock); ++i)
      latest = std::max(latest, blocks[i]);
    return latest > barrier && is_live(latest);
  }

  void record(uint64_t first, uint64_t count) {
    if ((first | count) % kBlock == 0) {
      std::fill_n(blocks_ + first / kBlock, count / kBlock, current_instruction());
      std::fill_n(is_split_ + first / kBlock, count / kBlock, false);
      return;
    }
    for (uint64_t block = first / kBlock; block * kBlock < first + count; ++block) {
      if (!std::exchange(is_split_[block], true))
        std::fill_n(bytes_ + block * kBlock, kBlock, blocks_[block]);
      blocks_[block] = current_instruction();
    }
    std::fill_n(bytes_ + first, count, current_instruction());
  }

  void forget() {
    std::ranges::fill(blocks_, 0);
    std::ranges::fill(is_split_, false);
  }

 private:
  uint32_t blocks_[kMaxBufferBytes / kBlock];  // the latest of its bytes
  bool is_split_[kMaxBufferBytes / kBlock];
  uint32_t bytes_[kMaxBufferBytes];  // only of blocks that are split
};
extern LastAccess last_load, last_store;

inline bool may_race_with_store(int64_t address, int64_t count) {
  return last_load.may_follow(function.load_to_store, address, count) ||
         last_store.may_follow(function.store_to_store, address, count);
}
void check_store_order(int64_t address, int64_t count);

inline int64_t end_of(const Local& tensor) { return tensor.address + tensor.bytes; }

// The address of the current instruction, and the tensor that it lies in.
class Target {
 public:
  Target(const void* pointer, int64_t alignment)
      : address_(buffer_address(pointer)), tensor_{address_, 0} {
    if (address_ % alignment) {
      fail("the address must be aligned to %ld bytes; it is byte %ld", alignment, address_);
    }
    for (const Local& tensor : core.pointed_to) {
      if (tensor.address <= address_ && end_of(tensor) > end_of(tensor_)) tensor_ = tensor;
    }
  }

  int64_t address() const { return address_; }
  void check_bounds(int64_t offset, int64_t count) const;
  // A load may run past its tensor, and gets poison there.
  void read(int64_t offset, uint8_t* bytes, Doubt* doubts, int64_t count) const;
  void write(int64_t offset, const uint8_t* bytes, const Doubt* doubts, int64_t count) const;

  // The same for `Blocks` aligned blocks with no doubts. Where those two might have more to do
  // than to copy, these do nothing and return false.
  template <int Blocks>
  bool read_plainly(void* bytes) const {
    if (!has_room(Blocks * kBlock)) return false;
    const uint64_t block = uint64_t(address_) / kBlock;
    if (!core.are_plainly_readable<Blocks>(block) ||
        last_store.may_follow(function.store_to_load, block * kBlock, Blocks * kBlock)) {
      return false;
    }
    check_held();
    std::memcpy(bytes, core.read_plainly<Blocks>(block), Blocks * kBlock);
    last_load.record(block * kBlock, Blocks * kBlock);
    return true;
  }
  template <int Blocks>
  bool write_plainly(const void* bytes) const {
    if (!has_room(Blocks * kBlock)) return false;
    const uint64_t block = uint64_t(address_) / kBlock;
    if (!core.are_plainly_writable<Blocks>(block)) return false;
    check_held();
    if (may_race_with_store(block * kBlock, Blocks * kBlock))
      check_store_order(address_, Blocks * kBlock);
    std::memcpy(core.write_plainly<Blocks>(block), bytes, Blocks * kBlock);
    last_store.record(block * kBlock, Blocks * kBlock);
    return true;
  }

 private:
  bool has_room(int64_t count) const {
    return address_ >= 0 &&
           address_ + count <= std::min(end_of(tensor_), physical_buffer_bytes(run.arch));
  }
  void check_held() const {
    if (tensor_.buffer < 0 || size_t(tensor_.buffer) >= core.buffers.size()) return;
    // A pointer stays good when its buffer is allocated again.
    const QueueBuffer& buffer = core.buffers[tensor_.buffer];
    if (buffer.state != QueueBuffer::kHeld) core.check("the tensor", buffer.view, 0);
  }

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
