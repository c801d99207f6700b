// One vector core: its Unified Buffer, and what is known about the order of its pipes.
//
// Calls run at once, in program order. Each gets a serial number, and each pipe knows up to which
// number the others are certain to have finished. Touching bytes that another pipe touched after
// that number is a race on the chip, and a fault here. Where the compiler synchronises, it orders
// the vector pipe against itself and scalar accesses against everything.
#pragma once

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "arithmetic.h"
#include "cost.h"
#include "fault.h"
#include "global_memory.h"
#include "poison.h"

namespace omf_sim {

constexpr int64_t kBlock = 32;
constexpr int64_t kRepeat = 256;
constexpr int64_t kMaxBufferBytes = 256 * 1024;
constexpr int kEventIds = 8;
constexpr const char* kPipeNames[] = {"S", "V", "MTE2", "MTE3"};

constexpr int64_t ceil_div(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

// All that the chip has. The top 8 KiB belong to the vendor's own calls (Select, for one).
constexpr int64_t physical_buffer_bytes(int arch) { return (arch == 2201 ? 192 : 256) * 1024; }
constexpr int64_t usable_buffer_bytes(int arch) { return physical_buffer_bytes(arch) - 8 * 1024; }

using LaneBits = unsigned __int128;

struct Clock {
  std::array<uint32_t, kPipes> finished{};
  double cycle = 0;
};

struct Flag {
  std::optional<Clock> raised;
  bool occupied = false;
};

struct Mutex {
  Clock unlocked;
  bool locked = false, taken = false;
};

struct QueueBuffer {
  enum State { kFree, kHeld, kQueued };
  Local view;
  int queue;
  State state = kFree;
  int event_id = -1;  // of the flag that its last EnQue or FreeTensor raised
  int tile = -1;
};

struct Queue {
  Event event;
  size_t depth;
  int first_buffer, buffers;
  int cursor = 0;
  std::vector<int> waiting{};
};

struct Tile {
  int64_t vector_calls = 0, bytes_out = 0;
};

// The most that any vector function has needed.
struct RegisterPeaks {
  int64_t data = 0, masks = 0, chain = 0, spilled_bytes = 0;

  void raise_to(const RegisterPeaks& other) {
    *this = {std::max(data, other.data), std::max(masks, other.masks), std::max(chain, other.chain),
             std::max(spilled_bytes, other.spilled_bytes)};
  }
};

// What the cores of the running launch share.
struct Run {
  std::string kernel;
  int arch, device;
  int64_t blocks;
  bool perturbs, auto_sync;
  uint64_t control;
  uint32_t warnings;  // a bit for each Rule

  std::string fault{};  // the first
  std::vector<std::pair<const char*, const char*>> readers{};
};

// Everything that starts afresh on each core.
struct CoreState {
  int64_t index = 0;
  const char* out_of_line = nullptr;  // the function that is running, if it is not inline
  uint32_t serial = 0;
  bool has_unordered_scalar_writes = false;
  uint32_t last_shared_read = 0;  // the last call to fill Core::earlier_vector_access
  int meetings = 0;               // calls of SyncAll so far
  Clock clocks[kPipes];
  Flag flags[kPipes][kPipes][kEventIds];
  std::array<Mutex, 28> mutexes;

  uint64_t control = 0;
  bool counter_mode = false;
  LaneBits mask = ~LaneBits{0};
  Op atomic = Op::kMove;
  Type atomic_type = Type::kOther;
  std::optional<uint64_t> pad_value;
  std::optional<uint16_t> dequantisation_scale;
  std::optional<Vector> comparison, sum;
  ScalarCache cache;

  int open_functions = 0;                 // vector functions, and scopes within them
  std::optional<int64_t> squeezed_bytes;  // the AR register
  std::vector<Local> pointed_to;          // the tensors that GetPhyAddr was asked for
  RegisterPeaks peaks;

  void* pipe = nullptr;
  int64_t reserved_bytes = 0, peak_bytes = 0;
  int reserved_buffers = 0;
  int first_queue = 0;  // the number of queues[0]; lower ones were made before a Reset
  std::vector<Queue> queues;
  std::vector<QueueBuffer> buffers;

  int64_t vector_calls = 0, calls_in_tiles = 0, scalar_reads = 0, bytes_in = 0, bytes_out = 0;
  std::vector<Tile> tiles;
};

struct Core : CoreState {
  using PerBlock = std::array<uint32_t, kMaxBufferBytes / kBlock>;

  const char* call = nullptr;
  // A fault jumps out of the kernel, because an exception could not leave a destructor.
  std::jmp_buf on_fault;

  alignas(64) char memory[kMaxBufferBytes];
  // A bit for each byte. One in neither set is poison that nothing has read.
  PerBlock clean, has_taint;
  Taint taints[kMaxBufferBytes];
  // Serial numbers. Scalar writes count only where the compiler does not order them.
  PerBlock last_vector_access, last_vector_write, last_copy_in, last_copy_out, last_scalar_write;
  // What a call's own read has replaced in last_vector_access, for when it then writes in place.
  PerBlock earlier_vector_access;

  void start(int64_t block);
  Numerics numerics() const;
  bool compiler_syncs() const;
  bool vectors_keep_order() const;
  bool follows_vectors(int64_t block) const;

  // Numbers the call and advances its pipe's time.
  void issue(Pipe pipe, double cycles);
  void issue_vector(Cost cost, int64_t repeats, bool two_tensor_count_form = false);
  // Holds the scalar pipe, and so every later call, until `writer` has drained.
  void stall_for(Pipe writer);
  Clock snapshot(Pipe pipe) const;
  void learn(Pipe pipe, const Clock& clock);

  // Checks that the kernel holds `tensor`, and that it is aligned and has `bytes`.
  void check(const char* role, const Local& tensor, int64_t bytes, int64_t alignment = kBlock);
  // These check the order of an access by the call last issued, and record it. What is read may be
  // poison; what is written is clean until store_taint() says otherwise.
  char* read(Pipe pipe, const char* role, int64_t address, int64_t bytes);
  char* write(Pipe pipe, const char* role, int64_t address, int64_t bytes);
  // The same for the vector pipe and one block, of which the bytes in `mask` are written.
  char* read_block(const char* role, int64_t block);
  char* write_block(int64_t block, uint32_t mask);
  // The same for whole blocks on the 950, once it is known that they are in order and, if read,
  // clean.
  template <int Blocks>
  bool are_plainly_readable(uint64_t first) const;
  template <int Blocks>
  bool are_plainly_writable(uint64_t first) const;
  template <int Blocks>
  char* read_plainly(uint64_t first);
  template <int Blocks>
  char* write_plainly(uint64_t first);

  void poison(int64_t address, int64_t bytes);
  bool is_clean(int64_t address, int64_t bytes) const;
  void require_clean(const char* role, int64_t address, int64_t bytes);
  void load_taint(const char* role, int64_t address, int64_t bytes, Taint* to) const;
  void store_taint(int64_t address, int64_t bytes, const Taint* from);
  // The same for the bytes in `mask` of a block that has just been written.
  void store_block_taint(int64_t block, uint32_t mask, const Taint* from);

  // read() or write() by the vector pipe, with the values and their poison, from byte `at` of
  // `vector`.
  void load(const char* role, int64_t address, int64_t bytes, Vector& vector, int at = 0);
  void store(int64_t address, int64_t bytes, const Vector& vector, int at = 0);
  // The same from one place in the buffer to another.
  void move(const char* role, int64_t to, int64_t from, int64_t bytes);
};

// Launches take turns, and so do their cores.
extern Run run;
extern Core core;
extern thread_local bool in_kernel;

inline bool Core::compiler_syncs() const { return run.auto_sync && !out_of_line; }
inline bool Core::vectors_keep_order() const { return run.arch == 3510 || compiler_syncs(); }

// With bit 60 clear the 950 lets each instruction choose, and the vendor's casts saturate.
inline Numerics Core::numerics() const {
  const bool global = run.arch == 2201 || control >> 60 & 1;
  return {run.arch, run.perturbs, !global || !(control >> 48 & 1), global && control >> 59 & 1};
}

inline bool Core::follows_vectors(int64_t block) const {
  const uint32_t access = last_vector_access[block];
  return access == serial || access <= clocks[kVector].finished[kVector] || vectors_keep_order();
}

inline char* Core::read_block(const char* role, int64_t block) {
  const auto& finished = clocks[kVector].finished;
  if (last_copy_in[block] > finished[kCopyIn] || last_scalar_write[block] > finished[kScalar] ||
      !follows_vectors(block)) {
    return read(kVector, role, block * kBlock, kBlock);
  }
  last_vector_access[block] = serial;
  return memory + block * kBlock;
}

template <int Blocks>
bool Core::are_plainly_readable(uint64_t first) const {
  const auto& finished = clocks[kVector].finished;
  uint32_t trouble = 0;
#pragma GCC unroll 1
  for (uint64_t block = first; block < first + Blocks; ++block) {
    trouble |= ~clean[block] | (last_copy_in[block] > finished[kCopyIn]) |
               (last_scalar_write[block] > finished[kScalar]);
  }
  return !trouble;
}

template <int Blocks>
bool Core::are_plainly_writable(uint64_t first) const {
  const auto& finished = clocks[kVector].finished;
  uint32_t trouble = 0;
#pragma GCC unroll 1
  for (uint64_t block = first; block < first + Blocks; ++block) {
    trouble |= (last_copy_in[block] > finished[kCopyIn]) |
               (last_copy_out[block] > finished[kCopyOut]) |
               (last_scalar_write[block] > finished[kScalar]);
  }
  return !trouble;
}

template <int Blocks>
char* Core::read_plainly(uint64_t first) {
  std::fill_n(&last_vector_access[first], Blocks, serial);
  return memory + first * kBlock;
}

template <int Blocks>
char* Core::write_plainly(uint64_t first) {
  std::fill_n(&last_vector_write[first], Blocks, serial);
  std::fill_n(&clean[first], Blocks, ~0u);
  return read_plainly<Blocks>(first);
}

// Fails unless the two ranges are disjoint or, where `in_place` allows it, start together.
void check_overlap(const char* role, const Local& dst, int64_t dst_bytes, const Local& src,
                   int64_t src_bytes, bool in_place);
// Fails if the kernel leaves a buffer held or a flag raised.
void check_all_released();
// As SetFlag and then WaitFlag, which some of the vendor's calls do inside.
void synchronise(Event event);

}  // namespace omf_sim
