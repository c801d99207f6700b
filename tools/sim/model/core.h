// One vector core: its Unified Buffer, and what is known about the order of its pipes.
//
// Calls run at once, in program order. Each gets a serial number, and each pipe knows up to which
// number the others are certain to have finished. Touching bytes that another pipe touched after
// that number is a race on the chip, and a fault here. The compiler orders the vector pipe against
// itself and scalar accesses against everything, so only the copies need this.
#pragma once

#include <array>
#include <csetjmp>
#include <cstdint>
#include <optional>
#include <vector>

#include "cost.h"
#include "omf_sim/model.h"

namespace omf_sim {

constexpr int64_t kBlock = 32;
constexpr int64_t kRepeat = 256;
constexpr int64_t kMaxBufferBytes = 253952;
constexpr int kEventIds = 8;

constexpr int64_t ceil_div(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }
constexpr int width_of(Type type) { return type == Type::kU8 ? 1 : type < Type::kI32 ? 2 : 4; }

struct Clock {
  std::array<uint32_t, kPipes> finished{};
  double cycle = 0;
};

struct Flag {
  std::optional<Clock> raised;
  bool occupied = false;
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

// What a launch fixes for all its cores.
struct Setting {
  int arch, device;
  int64_t blocks;
  bool perturbs;
  uint64_t control;
};

// Everything that starts afresh on each core.
struct CoreState {
  int64_t index = 0;
  uint64_t control = 0;
  uint32_t serial = 0;
  Clock clocks[kPipes];
  Flag flags[kPipes][kPipes][kEventIds];

  void* pipe = nullptr;
  int64_t reserved_bytes = 0, peak_bytes = 0;
  int reserved_buffers = 0;
  std::vector<Queue> queues;
  std::vector<QueueBuffer> buffers;

  int64_t vector_calls = 0, calls_in_tiles = 0, scalar_reads = 0, bytes_in = 0, bytes_out = 0;
  std::vector<Tile> tiles;
};

struct Core : CoreState {
  using PerBlock = std::array<uint32_t, kMaxBufferBytes / kBlock>;

  Setting setting;
  const char* call = nullptr;
  bool running = false;
  // A fault jumps out of the kernel, because an exception could not leave a destructor.
  std::jmp_buf on_fault;
  char fault[512];

  alignas(64) char memory[kMaxBufferBytes];
  PerBlock written;  // a bit for each byte; the others are poison
  PerBlock last_vector_access, last_vector_write, last_copy_in, last_copy_out;  // serial numbers

  void start(int64_t block);
  bool saturates() const;

  // Numbers the call and advances its pipe's time.
  void issue(Pipe pipe, double cycles);
  void issue_vector(Cost cost, int64_t repeats, bool two_tensor_count_form = false);
  // Holds the scalar pipe, and so every later call, until `writer` has drained.
  void stall_for(Pipe writer);
  Clock snapshot(Pipe pipe) const;
  void learn(Pipe pipe, const Clock& clock);

  // Checks that the kernel holds `tensor`, and that it is aligned and has `bytes`.
  void check(const char* role, const Local& tensor, int64_t bytes, int64_t alignment = kBlock);
  // These check and record an access by the call last issued.
  char* read(Pipe pipe, const char* role, int64_t address, int64_t bytes);
  char* write(Pipe pipe, const char* role, int64_t address, int64_t bytes);
  void poison(int64_t address, int64_t bytes);

  // The same for the vector pipe and the bytes of one block that are in `mask`.
  char* read_block(const char* role, int64_t block, uint32_t mask) {
    if (last_copy_in[block] > clocks[kVector].finished[kCopyIn] || mask & ~written[block]) {
      for (int byte = 0; byte < kBlock; ++byte) {
        if (mask >> byte & 1) read(kVector, role, block * kBlock + byte, 1);
      }
    }
    last_vector_access[block] = serial;
    return memory + block * kBlock;
  }
  char* write_block(int64_t block, uint32_t mask) {
    const auto& finished = clocks[kVector].finished;
    if (last_copy_in[block] > finished[kCopyIn] || last_copy_out[block] > finished[kCopyOut]) {
      write(kVector, "dst", block * kBlock, kBlock);
    }
    written[block] |= mask;
    last_vector_access[block] = last_vector_write[block] = serial;
    return memory + block * kBlock;
  }
};

// Launches take turns, and so do their cores.
extern Core core;

// Names the call that any fault from here on belongs to.
void enter(const char* call);
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
void check_range(const char* name, int64_t value, int64_t least, int64_t most);
// Fails unless the two ranges are disjoint or, where `in_place` allows it, start together.
void check_overlap(const char* role, const Local& dst, int64_t dst_bytes, const Local& src,
                   int64_t src_bytes, bool in_place);
// Fails if the kernel leaves a buffer held or a flag raised.
void check_all_released();

}  // namespace omf_sim
