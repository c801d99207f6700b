// What orders a core's pipes: flags, barriers and mutexes.
#include <algorithm>

#include "core.h"

namespace omf_sim {
namespace {

Flag& flag_of(Event event, int id) {
  check_range("the event id", id, 0, kEventIds - 1);
  return core.flags[event.from][event.to][id];
}

Mutex& mutex_of(const char* call, int id) {
  enter(call);
  check_range("the mutex id", id, 0, core.mutexes.size() - 1);
  return core.mutexes[id];
}

}  // namespace

void synchronise(Event event) {
  core.learn(event.from, core.clocks[kScalar]);
  core.learn(event.to, core.snapshot(event.from));
}

int take_mutex() {
  enter("AllocMutexID");
  const auto mutex = std::ranges::find(core.mutexes, false, &Mutex::taken);
  if (mutex == core.mutexes.end()) fail("all %zu ids are taken", core.mutexes.size());
  mutex->taken = true;
  return mutex - core.mutexes.begin();
}

void release_mutex(int id) { mutex_of("ReleaseMutexID", id).taken = false; }

void lock_mutex(Pipe pipe, int id, bool locks) {
  Mutex& mutex = mutex_of(locks ? "Lock" : "Unlock", id);
  if (mutex.locked == locks)
    fail("mutex %d is %s", id, locks ? "locked already, so the core would hang" : "not locked");
  mutex.locked = locks;
  if (locks) return core.learn(pipe, mutex.unlocked);
  core.learn(pipe, core.clocks[kScalar]);
  mutex.unlocked = core.snapshot(pipe);
}

int fetch_event(Event event, bool occupy) {
  enter(occupy ? "AllocEventID" : "FetchEventID");
  for (int id = 0; id < kEventIds; ++id) {
    Flag& flag = flag_of(event, id);
    if (flag.occupied) continue;
    flag.occupied = occupy;
    return id;
  }
  fail("all %d ids of %s_%s are taken", kEventIds, kPipeNames[event.from], kPipeNames[event.to]);
}

void release_event(Event event, int id) {
  enter("ReleaseEventID");
  Flag& flag = flag_of(event, id);
  if (!flag.occupied) fail("id %d was not allocated", id);
  flag.occupied = false;
}

void set_flag(Event event, int id) {
  enter("SetFlag");
  Flag& flag = flag_of(event, id);
  if (flag.raised) {
    fail("flag %d of %s_%s is set already, by the kernel or by a queue", id, kPipeNames[event.from],
         kPipeNames[event.to]);
  }
  core.learn(event.from, core.clocks[kScalar]);
  flag.raised = core.snapshot(event.from);
}

void wait_flag(Event event, int id) {
  enter("WaitFlag");
  Flag& flag = flag_of(event, id);
  if (!flag.raised) {
    fail("nothing has set flag %d of %s_%s, so the core would hang", id, kPipeNames[event.from],
         kPipeNames[event.to]);
  }
  core.learn(event.to, *flag.raised);
  flag.raised.reset();
}

void barrier(Pipe pipe) {
  enter("PipeBarrier");
  if (pipe != kPipes) return core.learn(pipe, core.snapshot(pipe));
  for (Pipe other : {kScalar, kVector, kCopyIn, kCopyOut})
    core.learn(kScalar, core.snapshot(other));
}

void check_all_released() {
  for (const QueueBuffer& buffer : core.buffers) {
    if (buffer.state != QueueBuffer::kFree) {
      breach(Rule::kRelease, "the queue buffer at byte %ld was never freed", buffer.view.address);
    }
  }
  for (int from = 0; from < kPipes; ++from) {
    for (int to = 0; to < kPipes; ++to) {
      for (const Flag& flag : core.flags[from][to]) {
        if (!flag.raised) continue;
        breach(Rule::kRelease, "a SetFlag of %s_%s has no WaitFlag", kPipeNames[from],
               kPipeNames[to]);
      }
    }
  }
}

}  // namespace omf_sim
