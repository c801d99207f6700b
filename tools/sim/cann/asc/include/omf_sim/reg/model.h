// What libomf_sim_model offers to the register API. Widths are in bytes; a null mask is all set.
#pragma once

#include "omf_sim/model.h"

#pragma GCC visibility push(default)
namespace omf_sim::reg {

constexpr int kBytes = 256;

// Why a byte cannot be trusted: poison, or a load that raced with a store. Zero if it can.
using Doubt = uint16_t;

// Each kind has a register file of its own.
enum Kind : uint8_t { kData, kMask, kLoadStream, kStoreStream, kKinds };
// Numbers what a register holds, for counting the registers in use. A copy keeps the number.
using Value = uint64_t;

struct Unset {};

// A mask has a bit for each byte of a register, and is kept as a register of zeros and ones.
struct Register {
  constexpr Register() : bytes{}, doubts{} {}
  explicit Register(Unset) {}

  alignas(64) uint8_t bytes[kBytes];
  Doubt doubts[kBytes];
  uint32_t writer = 0;  // the number of the instruction that set it
  Value value = 0;
  Kind kind = kData;
  bool is_certain = false;      // it has no doubts, whatever `doubts` still holds
  bool sets_all_words = false;  // as a mask, it is known to set every lane of 32 bits
};

// What an unaligned stream carries from one call to the next: part of one block.
struct Stream {
  uint32_t writer = 0;
  Value value = 0;
  const void* source = nullptr;  // the register that it last stored
  int64_t position = 0;
  int held = 0;
  uint8_t bytes[32] = {};
  Doubt doubts[32] = {};
};

void begin_function(bool may_nest);
void end_function();
void check_argument(const void* pointer);
// The compiler wrapper adds these calls: to each `__simd_vf__` function, and around each loop.
void announce_function();
void begin_loop();
void begin_turn(bool has_uint16_counter);
void end_loop();
enum Accesses : unsigned { kStores = 1, kLoads = 2, kScalarStores = 4, kScalarLoads = 8 };
void memory_barrier(unsigned from, unsigned to);

// Sets every `step`th of the first `count` lanes.
void make_mask(const char* call, Register& dst, int width, int count, int step);
void mask_from_mask_register(Register& dst, int width);
void mask_from_bits(Register& dst, const Register& src, int width, int first_byte);
void mask_logic(const char* call, Op op, Register& dst, const Register& a, const Register& b,
                const Register* mask);

// A null source is absent, or stands for the instruction's scalar. Lanes outside the mask become
// zero, or keep their value if it `merges`.
void lanewise(const Instruction& instruction, bool merges, Register& dst, const Register* a,
              const Register* b, const Register* mask);
// The narrower type's elements lie at `part` within the wider one's lanes.
void change_type(const Instruction& instruction, int part, bool saturates, Register& dst,
                 const Register& a, const Register* b, const Register& mask);
void compare(const Instruction& instruction, Relation relation, Register& dst, const Register& a,
             const Register* b, const Register& mask);
void add_with_carry(const char* call, bool subtracts, Register& carry, Register& dst,
                    const Register& a, const Register& b, const Register* carry_in,
                    const Register& mask);
void multiply_long(Type type, Register& low, Register& high, const Register& a, const Register& b,
                   const Register& mask);
void count_from(Type type, bool descends, Register& dst, uint64_t first);
// Each `group` of bytes gives one element.
void reduce(const Instruction& instruction, int group, Register& dst, const Register& src,
            const Register& mask);
void histogram(int first_bin, bool cumulative, Register& dst, const Register& src,
               const Register& mask);

void select(int width, Register& dst, const Register& a, const Register& b, const Register& mask);
void broadcast(int width, bool merges, Register& dst, const Register& src, const Register& mask);
void interleave(bool undoes, int width, Register& dst0, Register& dst1, const Register& a,
                const Register& b);
void pack(int narrow_width, bool high, Register& dst, const Register& src);
void unpack(Type to, Type from, bool high, Register& dst, const Register& src);
void permute(int width, Register& dst, const Register& src, const Register& index);
void squeeze(int width, bool counts, Register& dst, const Register& src, const Register& mask);
void unsqueeze(int width, Register& dst, const Register& mask);
void clear_squeezed_bytes(bool in_function);
int64_t squeezed_bytes(const char* call);

// Every `step`th element of the source fills `repeat` lanes, or with `pads` the first of them.
struct Spread {
  int width, repeat = 1, step = 1;
  bool pads = false;
};
// The low `kept` bytes of each lane, side by side.
struct Packing {
  int width, kept;
  bool first_only = false;
};
// `odd` is the second register of a pair whose elements alternate in memory. `part` says
// which of a RegTensor's registers this is.
void load(Spread spread, Register& dst, Register* odd, const void* address, int part = 0);
void store(Packing packing, void* address, const Register& src, const Register* odd,
           const Register& mask, int part = 0);
// The commonest cases of those two.
void load_whole(Register& dst, const void* address);
void store_words(void* address, const Register& src, const Register& mask);
void load_mask(Spread spread, Register& dst, const void* address);
void store_mask(int step, void* address, const Register& mask);
// Block i lies `i * stride` blocks on, or at the byte that `offsets` gives.
void load_blocks(int width, Register& dst, const void* address, int64_t stride,
                 const Register* offsets, const Register& mask);
void store_blocks(int width, void* address, int64_t stride, const Register& src,
                  const Register& mask);
void gather(Packing packing, int index_width, Register& dst, const void* address,
            const Register& index, const Register& mask);
void scatter(Packing packing, int index_width, void* address, const Register& src,
             const Register& index, const Register& mask);

void prime(Stream& stream, const void* address);
void load_unaligned(Register& dst, Stream& stream, const void* address, int64_t advance);
void store_unaligned(void* address, const Register& src, Stream& stream, int64_t bytes);
void store_mask_unaligned(int width, void* address, const Register& mask, Stream& stream);
void store_squeezed(void* base, const Register& src, Stream& stream);
void flush(const void* address, Stream& stream);

}  // namespace omf_sim::reg
#pragma GCC visibility pop
