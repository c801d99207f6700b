#include "streams.h"

#include <acl/acl_base.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <thread>
#include <utility>

#include "devices.h"
#include "errors.h"

namespace omf_sim {
namespace {

using Clock = std::chrono::steady_clock;

struct Task {
  std::function<void(int)> run;
  bool is_work;  // and not an event's record or wait
};

struct Stream {
  int device = 0;
  int id = 0;
  std::deque<Task> tasks;
  uint64_t finished = 0;
  bool polled = false;
  uint64_t end() const { return finished + tasks.size(); }
};

// One recording of an event: done once `position` tasks of the stream are.
struct Mark {
  std::shared_ptr<Stream> stream;
  uint64_t position = 0;
  Clock::time_point time;
  bool polled = false;
  bool done() const { return stream->finished >= position; }
};

struct Fault {
  int device;
  std::string message;
  std::set<std::thread::id> told;
};

struct State {
  std::recursive_mutex mutex;
  std::map<void*, std::shared_ptr<Stream>> streams;
  std::map<void*, std::shared_ptr<Mark>> events;
  std::list<Fault> faults;
  void* default_streams[kPhysicalDevices] = {};
  uintptr_t last_handle = 0;
};

State& state = *new State;  // never destroyed: torch_npu waits during exit
std::atomic<uint64_t> pending_work{0}, host_waits{0};
thread_local bool waits_count = true;

// Handles are never reused, so a stale one is always refused.
void* new_handle() { return reinterpret_cast<void*>(state.last_handle += 16); }

const std::shared_ptr<Stream>& find_stream(void* handle) {
  if (!handle) {
    void*& default_stream = state.default_streams[current_device()];
    if (!default_stream) default_stream = create_stream(current_device());
    handle = default_stream;
  }
  const auto found = state.streams.find(handle);
  require(found != state.streams.end(), "the stream does not exist");
  return found->second;
}

std::shared_ptr<Mark>& find_event(void* handle) {
  const auto found = state.events.find(handle);
  require(found != state.events.end(), "the event does not exist");
  return found->second;
}

void run_until(Stream& stream, uint64_t position) {
  while (stream.finished < position) {
    const Task task = std::move(stream.tasks.front());
    stream.tasks.pop_front();
    try {
      task.run(stream.device);
    } catch (const std::exception& error) {
      // Printed too, because a C program may show only the code.
      std::fprintf(stderr, "omf-sim: fault on device %d: %s\n", stream.device, error.what());
      state.faults.push_back({stream.device, error.what(), {}});
    }
    ++stream.finished;
    stream.polled = false;
    pending_work -= task.is_work;
  }
}

void report_fault(int device, bool may_be_ignored = false) {
  const auto me = std::this_thread::get_id();
  state.faults.remove_if([&](const Fault& fault) { return fault.told.count(me); });
  std::optional<std::string> first;
  for (Fault& fault : state.faults) {
    if (fault.device != device) continue;
    if (!first) first = fault.message;
    fault.told.insert(me);
  }
  if (!first) return;
  if (!may_be_ignored) state.faults.remove_if([&](const Fault& f) { return f.device == device; });
  throw Error(ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, *first);
}

}  // namespace

std::unique_lock<std::recursive_mutex> lock_devices() { return std::unique_lock(state.mutex); }

void* create_stream(int device) {
  const auto lock = lock_devices();
  void* handle = new_handle();
  auto& stream = state.streams[handle] = std::make_shared<Stream>();
  stream->device = device;
  stream->id = static_cast<int>(state.last_handle / 16);
  return handle;
}

void destroy_stream(void* handle) {
  const auto lock = lock_devices();
  require(handle != nullptr, "the default stream cannot be destroyed");
  Stream& stream = *find_stream(handle);
  run_until(stream, stream.end());
  state.streams.erase(handle);
}

int stream_id(void* handle) {
  const auto lock = lock_devices();
  return find_stream(handle)->id;
}

int stream_device(void* handle) {
  const auto lock = lock_devices();
  return find_stream(handle)->device;
}

void enqueue(void* handle, std::function<void(int)> work) {
  const auto lock = lock_devices();
  find_stream(handle)->tasks.push_back({std::move(work), true});
  ++pending_work;
}

void* create_event() {
  const auto lock = lock_devices();
  return state.events.emplace(new_handle(), nullptr).first->first;
}

void destroy_event(void* event) {
  const auto lock = lock_devices();
  find_event(event);
  state.events.erase(event);
}

void record_event(void* event, void* handle) {
  const auto lock = lock_devices();
  const auto& stream = find_stream(handle);
  auto mark = find_event(event) = std::make_shared<Mark>(Mark{stream, stream->end() + 1, {}});
  stream->tasks.push_back({[mark](int) { mark->time = Clock::now(); }, false});
}

void reset_event(void* event) {
  const auto lock = lock_devices();
  find_event(event) = nullptr;
}

void stream_wait_event(void* handle, void* event) {
  const auto lock = lock_devices();
  Stream& stream = *find_stream(handle);
  if (const auto mark = find_event(event)) {
    stream.tasks.push_back({[mark](int) { run_until(*mark->stream, mark->position); }, false});
  }
}

float milliseconds_between(void* start_event, void* end_event) {
  const auto lock = lock_devices();
  const auto start = find_event(start_event), end = find_event(end_event);
  require(start && end && start->done() && end->done(), "both events must have completed");
  return std::chrono::duration<float, std::milli>(end->time - start->time).count();
}

void wait_for_stream(void* handle) {
  const auto lock = lock_devices();
  Stream& stream = *find_stream(handle);
  count_host_wait();
  run_until(stream, stream.end());
  report_fault(stream.device);
}

void wait_for_event(void* event) {
  const auto lock = lock_devices();
  const auto mark = find_event(event);
  count_host_wait();
  if (!mark) return;
  run_until(*mark->stream, mark->position);
  report_fault(mark->stream->device);
}

void wait_for_device(int device) {
  const auto lock = lock_devices();
  count_host_wait();
  // Newest stream first: the order least likely to be the one that the program assumed.
  for (auto entry = state.streams.rbegin(); entry != state.streams.rend(); ++entry) {
    if (entry->second->device == device) run_until(*entry->second, entry->second->end());
  }
  // Without its cache torch_npu waits for the device before each free, and ignores a failure.
  // Such a wait must not use up the fault, so the fault stays until this thread's next wait, and
  // aclrtFree renews it.
  const char* uncached = std::getenv("PYTORCH_NO_NPU_MEMORY_CACHING");
  report_fault(device, uncached && std::strcmp(uncached, "0") != 0);
}

void keep_fault_for_next_wait() {
  const auto lock = lock_devices();
  for (Fault& fault : state.faults) fault.told.erase(std::this_thread::get_id());
}

bool poll_stream(void* handle) {
  const auto lock = lock_devices();
  Stream& stream = *find_stream(handle);
  if (!stream.tasks.empty() && std::exchange(stream.polled, true)) run_until(stream, stream.end());
  return stream.tasks.empty();
}

bool poll_event(void* event) {
  const auto lock = lock_devices();
  const auto mark = find_event(event);
  if (!mark) return true;
  if (std::exchange(mark->polled, true)) run_until(*mark->stream, mark->position);
  return mark->done();
}

void count_host_wait() { host_waits += waits_count; }

// For the omf_sim Python package.
extern "C" {
uint64_t omf_sim_pending_work() { return pending_work; }
uint64_t omf_sim_host_waits() { return host_waits; }
bool omf_sim_count_waits(bool on) { return std::exchange(waits_count, on); }
}

}  // namespace omf_sim
