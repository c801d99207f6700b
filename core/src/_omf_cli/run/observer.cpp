// Adds up the time between the events of torch's profiler, for `omf run --report`.
//
// torch.profiler itself keeps every event, sees one thread, and cannot run twice at once. This
// listens at the same hooks and keeps only sums, in a table that all processes of a run map.
// timing.py compiles it as a run starts, so it includes nothing that is slow to read.
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

namespace {

// The start callback's empty std::unique_ptr. With a destructor, it is returned in memory.
struct NoContext {
  void* pointer = nullptr;
  ~NoContext() {}
};

struct Callback {  // at::RecordFunctionCallback
  NoContext (*start)(const void* event);
  void (*end)(const void* event, void* context);
  double probability = 1;
  // A flag for each scope, then those for inputs and outputs. The first scope is that of
  // functions, which nest. A user's own ranges need not.
  bool flags[40] = {true};
};

struct Torch {
  uint64_t (*add_callback)(Callback);
  void (*remove_callback)(uint64_t);
  const char* (*name_of)(const void* event);
  bool (*in_parallel_region)();
  int32_t (*start_event)(const char* name, void*, void*, uint64_t, void** event);
  int32_t (*end_event)(void* event);
} torch;

// --- The table, as timing.py reads it

constexpr int kRows = 4096;
enum { kOutside, kSetUp, kOwnCost, kNoCore, kDirect, kUnnamed, kFirstNamed };

struct Row {
  uint64_t hash;
  int64_t calls, nanoseconds;
  char name[104];
}* table;

int row_of(const char* name, size_t length) {
  if (length >= sizeof table->name) length = sizeof table->name - 1;
  uint64_t hash = 5381;
  for (size_t i = 0; i < length; ++i) hash = hash * 131 + name[i];
  for (int step = 0; step < 64; ++step) {
    const int row = kFirstNamed + (hash + step) % (kRows - kFirstNamed);
    uint64_t found = __atomic_load_n(&table[row].hash, __ATOMIC_RELAXED);
    if (!found && !(found = __sync_val_compare_and_swap(&table[row].hash, 0, hash))) {
      memcpy(table[row].name, name, length);
      return row;
    }
    if (found == hash) return row;
  }
  return kUnnamed;
}

void charge(int row, int64_t& nanoseconds, int64_t calls = 0) {
  if (calls) __atomic_fetch_add(&table[row].calls, calls, __ATOMIC_RELAXED);
  __atomic_fetch_add(&table[row].nanoseconds, nanoseconds, __ATOMIC_RELAXED);
  nanoseconds = 0;
}

// --- What this process knows of an operator

constexpr int kMaxTallies = 16;

// A route counts each call in one of its tallies, so the one that moves tells a call's outcome.
struct Tally {
  const int64_t* calls;
  int row;
  bool is_routed;

  int64_t read() const { return __atomic_load_n(calls, __ATOMIC_RELAXED); }
};

struct Operator {
  bool is_singled_out;  // it gets its own time, even inside another operator
  int tally_count;
  Tally tallies[kMaxTallies];
} operators[kRows];

// --- One thread's calls in progress

enum class Kind { kNone, kOperator, kKernel, kImport, kCompilation };

struct Frame {
  const void* event;
  Kind kind;
  int row;
  bool in_singled_out;
  int64_t time, kernel_time, kernels;  // not yet charged to a row
  int64_t counts[kMaxTallies];         // of the tallies, at its start

  bool is_call() const { return kind == Kind::kOperator || kind == Kind::kKernel; }
  bool is_set_up() const { return kind == Kind::kImport || kind == Kind::kCompilation; }
};

int64_t read_clock(clockid_t clock) {
  timespec now;
  clock_gettime(clock, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

int64_t sleeps_so_far() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

int64_t cost_of_a_tick = 0;

struct Thread {
  static constexpr int kMaxDepth = 96;
  Frame frames[kMaxDepth];  // the first stands for all that is outside
  int depth;
  int64_t last_tick, last_check, cpu_at_check, sleeps_at_check, own_cost;

  void restart() {
    last_tick = last_check = read_clock(CLOCK_MONOTONIC);
    cpu_at_check = read_clock(CLOCK_THREAD_CPUTIME_ID);
    sleeps_at_check = sleeps_so_far();
    own_cost = 0;
    for (Frame& frame : frames) frame.time = frame.kernel_time = frame.kernels = 0;
  }

  // Gives the innermost frame the time since the last tick, less that in which the thread stood
  // still.
  void tick() {
    if (!last_tick) restart();
    const int64_t now = read_clock(CLOCK_MONOTONIC);
    int64_t busy = now - last_tick;
    last_tick = now;
    if (now - last_check > 200'000) busy -= idle_part_of(busy);  // which takes system calls
    own_cost += cost_of_a_tick;
    frames[depth].time += busy - cost_of_a_tick;
  }

  void push(const void* event, Kind kind, int row) {
    if (depth + 1 == kMaxDepth) return;
    const Frame& parent = frames[depth];
    Frame& frame = frames[++depth];
    const Operator& known = operators[row];
    frame.event = event, frame.kind = kind, frame.row = row;
    frame.in_singled_out = parent.in_singled_out || known.is_singled_out;
    frame.time = frame.kernel_time = frame.kernels = 0;
    memset(frame.counts, 0, sizeof frame.counts);
    for (int i = 0; i < tally_count(known); ++i) frame.counts[i] = known.tallies[i].read();
  }

  void pop(const void* event) {
    int place = depth;
    while (place && frames[place].event != event) --place;
    for (; place && depth >= place; --depth) settle(frames[depth], frames[depth - 1]);
  }

  void flush() { charge(kOutside, frames[0].time), charge(kOwnCost, own_cost); }

 private:
  // Set-up keeps its waits. Time that other programs took from the thread is nobody's.
  int64_t idle_part_of(int64_t interval) {
    const int64_t cpu = read_clock(CLOCK_THREAD_CPUTIME_ID), sleeps = sleeps_so_far();
    const int64_t idle = least(interval, (last_tick - last_check) - (cpu - cpu_at_check));
    const bool has_slept = sleeps != sleeps_at_check;
    last_check = last_tick, cpu_at_check = cpu, sleeps_at_check = sleeps;
    if (idle <= 0 || frames[depth].is_set_up()) return 0;
    if (int64_t lost = idle; !has_slept) charge(kNoCore, lost);
    return idle;
  }

  static int tally_count(const Operator& known) {
    return __atomic_load_n(&known.tally_count, __ATOMIC_ACQUIRE);
  }

  // Another thread or process may have moved a second one. Then our kernel's event decides.
  static const Tally* outcome(const Frame& frame) {
    const Operator& known = operators[frame.row];
    const Tally* found = nullptr;
    for (int i = 0; i < tally_count(known); ++i) {
      const Tally& tally = known.tallies[i];
      if (tally.read() == frame.counts[i]) continue;
      if (!found || tally.is_routed == (frame.kernels > 0)) found = &tally;
    }
    return found;
  }

  void settle(Frame& frame, Frame& parent) {
    if (frame.is_set_up()) return charge(kSetUp, frame.time);
    if (const Tally* tally = outcome(frame)) {
      charge(tally->row, frame.time += frame.kernel_time);
    } else if (frame.kind == Kind::kKernel && parent.is_call()) {
      parent.kernel_time += frame.time + frame.kernel_time, ++parent.kernels;
    } else {
      if (frame.kernels) charge(kDirect, frame.kernel_time, frame.kernels);
      if (!parent.is_call() || frame.in_singled_out > parent.in_singled_out) {
        charge(frame.row, frame.time, 1);
      }
      parent.time += frame.time;
    }
    // Only here, so that threads and processes that never call torch count for nothing.
    if (depth == 1) flush();
  }
};

thread_local Thread thread;

bool starts_with(const char* text, const char* start) {
  return !strncmp(text, start, strlen(start));
}

Kind kind_of(const char* name) {
  if (starts_with(name, "aten::")) return Kind::kOperator;
  if (starts_with(name, "_omf::")) return Kind::kKernel;
  const char* const colon = strchr(name, ':');
  if (!colon || colon[1] != ':' || strchr(colon + 2, ':')) return Kind::kNone;
  // These only pass a call on, or mark a range.
  const bool is_wrapper = starts_with(name, "_omf_") || starts_with(name, "profiler::") ||
                          starts_with(name, "ops_multimodal_fusion::");
  return is_wrapper ? Kind::kNone : Kind::kOperator;
}

NoContext on_start(const void* event) {
  if (torch.in_parallel_region()) return {};  // the thread that waits for the region is timed
  Thread& self = thread;
  self.tick();
  if (self.frames[self.depth].kind == Kind::kCompilation) return {};  // its tensors are fake
  const char* const name = torch.name_of(event);
  const Kind kind = kind_of(name);
  if (kind == Kind::kKernel) self.push(event, kind, kDirect);
  if (kind != Kind::kOperator) return {};
  const size_t length = strlen(name);
  const bool is_in_place = name[length - 1] == '_' && name[length - 2] != '_';
  self.push(event, kind, row_of(name, length - is_in_place));
  return {};
}

void on_end(const void* event, void*) {
  if (torch.in_parallel_region()) return;
  Thread& self = thread;
  self.tick();
  self.pop(event);
}

// Times events with nothing in them, inside a frame that gives their time to set-up.
void calibrate() {
  constexpr int kEvents = 100;
  int64_t best = INT64_MAX;
  thread.tick();
  thread.push(&best, Kind::kOperator, kSetUp);
  for (int round = 0; round < 10; ++round) {
    const int64_t start = read_clock(CLOCK_MONOTONIC);
    for (int i = 0; i < kEvents; ++i) {
      void* event = nullptr;
      torch.start_event("aten::nothing", nullptr, nullptr, 0, &event);
      torch.end_event(event);
    }
    best = least(best, read_clock(CLOCK_MONOTONIC) - start);
  }
  thread.pop(&best);
  cost_of_a_tick = best / (2 * kEvents);
}

uint64_t listener = 0;

}  // namespace

extern "C" {

bool omf_open(const char* path) {
  const int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return false;
  constexpr size_t kBytes = kRows * sizeof(Row);
  void* memory = MAP_FAILED;
  if (!posix_fallocate(file, 0, kBytes)) {  // a full disk would otherwise be a bus error, later
    memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  }
  close(file);
  if (memory == MAP_FAILED) return false;
  table = static_cast<Row*>(memory);
  pthread_atfork(nullptr, nullptr, [] { thread.restart(); });
  thread.restart();
  return true;
}

void omf_listen(const Torch* functions) {
  torch = *functions;
  listener = torch.add_callback({on_start, on_end});
  if (!cost_of_a_tick) calibrate();
  thread.tick();
  charge(kSetUp, thread.frames[0].time);
}

void omf_stop_listening() {
  thread.tick();
  thread.flush();
  if (listener) torch.remove_callback(listener);
  listener = 0;
}

void omf_single_out(const char* name) {
  operators[row_of(name, strlen(name))].is_singled_out = true;
}

// The caller holds the GIL.
void omf_watch(const char* name, const int64_t* calls, const char* label, bool is_routed) {
  Operator& known = operators[row_of(name, strlen(name))];
  if (known.tally_count == kMaxTallies) return;
  known.tallies[known.tally_count] = {calls, row_of(label, strlen(label)), is_routed};
  __atomic_fetch_add(&known.tally_count, 1, __ATOMIC_RELEASE);
}

void omf_begin_set_up(const void* token, bool is_compilation) {
  thread.tick();
  if (thread.frames[thread.depth].kind == Kind::kCompilation) return;
  thread.push(token, is_compilation ? Kind::kCompilation : Kind::kImport, kSetUp);
}

void omf_end_set_up(const void* token) {
  thread.tick();
  thread.pop(token);
}
}
