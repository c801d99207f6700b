// TPipe's allocator and TQue. As in the vendor's library, a queue orders pipes with ordinary flags.
#include <algorithm>

#include "core.h"

namespace omf_sim {
namespace {

constexpr int kMaxBuffers = 64;

Event reverse(Event event) { return {event.to, event.from}; }

bool has_buffers(int index) { return size_t(index - core.first_queue) < core.queues.size(); }

Queue& queue_at(const char* call, int index) {
  enter(call);
  if (!has_buffers(index)) fail("the queue has no buffers: InitBuffer comes first");
  return core.queues[index - core.first_queue];
}

QueueBuffer& held_buffer(int queue, const Local& tensor) {
  core.check("the tensor", tensor, 0, 1);
  if (size_t(tensor.buffer) >= core.buffers.size() || core.buffers[tensor.buffer].queue != queue) {
    fail("the tensor does not belong to this queue");
  }
  if (core.buffers[tensor.buffer].state != QueueBuffer::kHeld)
    fail("the kernel does not hold the tensor");
  return core.buffers[tensor.buffer];
}

void signal(QueueBuffer& buffer, Event event) {
  buffer.event_id = fetch_event(event, true);
  set_flag(event, buffer.event_id);
}

void await(QueueBuffer& buffer, Event event) {
  if (buffer.event_id < 0) return;
  wait_flag(event, buffer.event_id);
  release_event(event, buffer.event_id);
  buffer.event_id = -1;
}

void drain(const char* call) {
  for (QueueBuffer& buffer : core.buffers) {
    if (buffer.state == QueueBuffer::kFree)
      await(buffer, reverse(queue_at(call, buffer.queue).event));
  }
  barrier(kPipes);
  enter(call);
  check_all_released();
  core.first_queue += core.queues.size();
  core.queues.clear();
  core.buffers.clear();
  core.poison(0, core.reserved_bytes);
  core.reserved_bytes = core.reserved_buffers = 0;
}

}  // namespace

void open_pipe(void* pipe) {
  enter("TPipe");
  if (core.pipe) fail("only one TPipe may be alive");
  core.pipe = pipe;
}

void close_pipe(void* pipe) {
  if (core.pipe != pipe) return;  // Destroy() came first
  drain("~TPipe");
  core.pipe = nullptr;
}

void reset_pipe() { drain("Reset"); }

void* current_pipe() {
  enter("GetTPipePtr");
  if (!core.pipe) fail("no TPipe is alive");
  return core.pipe;
}

Local place(const char* call, int64_t address, int64_t bytes) {
  enter(call);
  if (address + bytes > physical_buffer_bytes(run.arch)) {
    fail("the Unified Buffer overflows: dav-%d has %ld bytes in all, and the kernel needs %ld",
         run.arch, physical_buffer_bytes(run.arch), address + bytes);
  }
  if (address + bytes > usable_buffer_bytes(run.arch)) {
    breach(Rule::kBufferSize,
           "the Unified Buffer overflows: dav-%d offers %ld bytes, and the kernel needs %ld",
           run.arch, usable_buffer_bytes(run.arch), address + bytes);
  }
  const Local view{address, bytes, Local::kUnqueued};
  core.check("the tensor", view, bytes);
  core.peak_bytes = std::max(core.peak_bytes, address + bytes);
  return view;
}

Local reserve(const char* call, int64_t bytes) {
  enter(call);
  if (bytes == 0) fail("the length must not be zero");
  if (++core.reserved_buffers > kMaxBuffers) fail("a TPipe has at most %d buffers", kMaxBuffers);
  const Local view = place(call, core.reserved_bytes, round_up(bytes, kBlock));
  core.reserved_bytes += view.bytes;
  return view;
}

Local slice(const char* call, const Local& whole, int64_t offset, int64_t bytes) {
  enter(call);
  core.check("the tensor", whole, offset + bytes);
  const Local part{whole.address + offset, bytes, whole.buffer, whole.lease};
  core.check("the tensor", part, bytes);
  return part;
}

int make_queue(int previous, Event event, int depth, int buffers, int64_t bytes) {
  enter("InitBuffer");
  if (has_buffers(previous)) fail("the queue has buffers already");
  int at_position = buffers;
  for (const Queue& queue : core.queues) {
    if (queue.event.from == event.from && queue.event.to == event.to) at_position += queue.buffers;
  }
  check_range("the number of buffers", buffers, 1, kMaxBuffers);
  check_range("the number of queue buffers at one position", at_position, 1, kEventIds);

  const int index = core.first_queue + core.queues.size();
  core.queues.push_back({event, size_t(depth), int(core.buffers.size()), buffers});
  for (int i = 0; i < buffers; ++i) {
    Local view = reserve("InitBuffer", bytes);
    view.buffer = core.buffers.size();
    core.buffers.push_back({view, index});
  }
  return index;
}

Local alloc_tensor(int index) {
  Queue& queue = queue_at("AllocTensor", index);
  for (int tried = 0; tried < queue.buffers; ++tried) {
    QueueBuffer& buffer = core.buffers[queue.first_buffer + queue.cursor];
    queue.cursor = (queue.cursor + 1) % queue.buffers;
    if (buffer.state != QueueBuffer::kFree) continue;
    await(buffer, reverse(queue.event));
    buffer.state = QueueBuffer::kHeld;
    buffer.tile = -1;
    ++buffer.view.lease;
    core.poison(buffer.view.address, buffer.view.bytes);
    return buffer.view;
  }
  fail("all %d buffers of the queue are in use", queue.buffers);
}

void enqueue_tensor(int index, const Local& tensor) {
  Queue& queue = queue_at("EnQue", index);
  QueueBuffer& buffer = held_buffer(index, tensor);
  if (queue.waiting.size() == queue.depth) fail("the queue is full: its depth is %zu", queue.depth);
  signal(buffer, queue.event);
  buffer.state = QueueBuffer::kQueued;
  queue.waiting.push_back(tensor.buffer);
  if (queue.event.to == kCopyOut) {
    buffer.tile = core.tiles.size();
    core.tiles.push_back({core.vector_calls - core.calls_in_tiles});
    core.calls_in_tiles = core.vector_calls;
  }
}

Local dequeue_tensor(int index) {
  Queue& queue = queue_at("DeQue", index);
  if (queue.waiting.empty()) fail("the queue is empty");
  QueueBuffer& buffer = core.buffers[queue.waiting.front()];
  queue.waiting.erase(queue.waiting.begin());
  await(buffer, queue.event);
  buffer.state = QueueBuffer::kHeld;
  return buffer.view;
}

int queued_tensors(int index) { return queue_at("GetTensorCountInQue", index).waiting.size(); }

int free_buffers(int index) {
  const Queue& queue = queue_at("HasIdleBuffer", index);
  const auto first = core.buffers.begin() + queue.first_buffer;
  return std::ranges::count(first, first + queue.buffers, QueueBuffer::kFree, &QueueBuffer::state);
}

void free_tensor(int index, const Local& tensor) {
  const Queue& queue = queue_at("FreeTensor", index);
  QueueBuffer& buffer = held_buffer(index, tensor);
  signal(buffer, reverse(queue.event));
  buffer.state = QueueBuffer::kFree;
}

}  // namespace omf_sim
