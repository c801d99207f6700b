// A block runs to its end on the launch's own thread, unless it calls SyncAll. Then it keeps that
// thread and a copy of the core, and the next block starts on a new one. Only one ever runs.
#include "cores.h"

#include <algorithm>
#include <deque>
#include <memory>
#include <semaphore>
#include <thread>

#include "core.h"
#include "omf_sim/runtime.h"

namespace omf_sim {
namespace {

struct Waiter {
  Core state = core;
  std::binary_semaphore turn{0};
};

struct Schedule {
  const std::function<void()>& block;
  int64_t next = 0;
  std::deque<Waiter*> waiting{}, released{};
  size_t arrived = 0;  // at the meeting that has just ended
  double meeting_cycle = 0;
  std::vector<std::thread> threads{};
  std::counting_semaphore<> finished{0};

  bool has_fresh_block() const { return next < run.blocks && run.fault.empty(); }
  void work();
  void pass_turn();
};

Schedule* schedule;

void Schedule::work() {
  while (has_fresh_block()) {
    core.start(next++);
    as_kernel(block);
  }
  pass_turn();
}

void Schedule::pass_turn() {
  if (has_fresh_block()) {
    // The new thread may add another at once, so it waits until its own handle is stored.
    const auto stored = std::make_shared<std::binary_semaphore>(0);
    threads.emplace_back([this, stored] {
      stored->acquire();
      work();
    });
    return stored->release();
  }
  if (released.empty()) {
    arrived = waiting.size();
    for (const Waiter* waiter : waiting)
      meeting_cycle = std::max(meeting_cycle, waiter->state.clocks[kScalar].cycle);
    released.swap(waiting);
  }
  if (released.empty()) return finished.release();
  Waiter* waiter = released.front();
  released.pop_front();
  waiter->turn.release();
}

void wait_for_the_others() {
  const auto waiter = std::make_unique<Waiter>();
  schedule->waiting.push_back(waiter.get());
  schedule->pass_turn();
  waiter->turn.acquire();
  core = waiter->state;
}

}  // namespace

[[gnu::noinline]] void as_kernel(const std::function<void()>& work) {
  if (!run.fault.empty()) return;
  in_kernel = true;
  if (!setjmp(core.on_fault)) work();
  in_kernel = false;
}

void run_cores(const std::function<void()>& block) {
  Schedule launch{block};
  schedule = &launch;
  launch.work();
  launch.finished.acquire();
  for (std::thread& thread : launch.threads) thread.join();
}

void sync_cores(int64_t participants) {
  barrier(kPipes);
  enter("SyncAll");
  if (run.blocks > chip().vector_cores) {
    fail("%ld blocks cannot meet on %d cores, so the launch would hang", run.blocks,
         chip().vector_cores);
  }
  check_range("usedCores", participants, 0, run.blocks);
  wait_for_the_others();
  if (!run.fault.empty()) std::longjmp(core.on_fault, 1);
  const size_t expected = participants ? participants : run.blocks;
  if (schedule->arrived < expected) {
    fail("only %zu of %zu cores reach it, so the launch would hang", schedule->arrived, expected);
  }
  ++core.meetings;
  core.clocks[kScalar].cycle = schedule->meeting_cycle;
}

}  // namespace omf_sim
