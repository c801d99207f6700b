#include "core.h"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "arithmetic.h"

namespace omf_sim {

Core core;

namespace {

constexpr const char* kPipeNames[] = {"S", "V", "MTE2", "MTE3"};

// The bits of `block` that lie in [begin, end).
uint32_t byte_mask(int64_t block, int64_t begin, int64_t end) {
  const int64_t low = std::max<int64_t>(begin - block * kBlock, 0);
  const int64_t high = std::min(end - block * kBlock, kBlock);
  return (uint64_t{1} << high) - (uint64_t{1} << low);
}

OMF_SIM_VECTORISED uint32_t greatest(const uint32_t* values, int64_t count) {
  uint32_t result = 0;
  for (int64_t i = 0; i < count; ++i) result = std::max(result, values[i]);
  return result;
}

OMF_SIM_VECTORISED bool all_set(const uint32_t* values, int64_t count) {
  uint32_t result = ~0u;
  for (int64_t i = 0; i < count; ++i) result &= values[i];
  return result == ~0u;
}

struct Blocks {
  Blocks(int64_t address, int64_t bytes)
      : first(address / kBlock), last((address + bytes - 1) / kBlock) {}

  void stamp(Core::PerBlock& values, uint32_t value) const {
    fill(&values[first], 4, value, last + 1 - first);
  }

  void check_order(Pipe pipe, const char* role, const Core::PerBlock& serials, Pipe other,
                   const char* verb) const {
    if (greatest(&serials[first], last + 1 - first) <= core.clocks[pipe].finished[other]) return;
    fail(
        "%s is not ordered after the %s pipe, which may still be %s it: no queue, flag or "
        "barrier makes %s wait",
        role, kPipeNames[other], verb, kPipeNames[pipe]);
  }

  int64_t first, last;
};

Flag& flag_of(Event event, int id) {
  check_range("the event id", id, 0, kEventIds - 1);
  return core.flags[event.from][event.to][id];
}

}  // namespace

void enter(const char* call) {
  if (!core.running) {
    std::fprintf(stderr, "omf-sim: %s was called on the host, outside any launch\n", call);
    std::abort();
  }
  core.call = call;
}

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(core.fault, sizeof core.fault, format, arguments);
  va_end(arguments);
  std::longjmp(core.on_fault, 1);
}

void check_range(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    fail("%s must be from %ld to %ld; got %ld", name, least, most, value);
  }
}

void check_overlap(const char* role, const Local& dst, int64_t dst_bytes, const Local& src,
                   int64_t src_bytes, bool in_place) {
  if (dst.address >= src.address + src_bytes || src.address >= dst.address + dst_bytes) return;
  if (!in_place) fail("dst overlaps %s, and this call cannot work in place", role);
  if (dst.address != src.address) {
    fail("dst partly overlaps %s: they start %ld bytes apart", role, dst.address - src.address);
  }
}

void Core::start(int64_t block) {
  for (PerBlock* values :
       {&written, &last_vector_access, &last_vector_write, &last_copy_in, &last_copy_out}) {
    std::fill_n(values->begin(), ceil_div(peak_bytes, kBlock), 0);
  }
  static_cast<CoreState&>(*this) = {};
  index = block;
  control = setting.control;
}

// With bit 60 clear the 950 lets each instruction choose, and the vendor's casts saturate.
bool Core::saturates() const {
  return !(control >> 48 & 1) || (setting.arch == 3510 && !(control >> 60 & 1));
}

void Core::issue(Pipe pipe, double cycles) {
  ++serial;
  learn(pipe, clocks[kScalar]);  // the scalar pipe issues every call
  clocks[pipe].cycle += cycles;
}

void Core::issue_vector(Cost cost, int64_t repeats, bool two_tensor_count_form) {
  ++vector_calls;
  issue(kVector, vector_cycles(setting.arch, cost, repeats, two_tensor_count_form));
}

void Core::stall_for(Pipe writer) {
  double& cycle = clocks[kScalar].cycle;
  cycle = std::max(cycle, clocks[writer].cycle) + kScalarAccessCycles;
}

Clock Core::snapshot(Pipe pipe) const {
  Clock clock = clocks[pipe];
  clock.finished[pipe] = serial;
  return clock;
}

void Core::learn(Pipe pipe, const Clock& clock) {
  Clock& own = clocks[pipe];
  for (int other = 0; other < kPipes; ++other) {
    own.finished[other] = std::max(own.finished[other], clock.finished[other]);
  }
  own.cycle = std::max(own.cycle, clock.cycle);
}

void Core::check(const char* role, const Local& tensor, int64_t bytes, int64_t alignment) {
  if (tensor.buffer == Local::kUnset) fail("%s has no buffer: InitBuffer comes first", role);
  if (tensor.buffer >= 0) {
    const bool known = size_t(tensor.buffer) < buffers.size();
    const QueueBuffer* buffer = known ? &buffers[tensor.buffer] : nullptr;
    if (!buffer || buffer->state == QueueBuffer::kFree || buffer->view.lease != tensor.lease) {
      fail("%s is used after FreeTensor", role);
    }
    if (buffer->state == QueueBuffer::kQueued) fail("%s is used between EnQue and DeQue", role);
  }
  if (tensor.address % alignment) {
    fail("%s must be aligned to %ld bytes; it starts at byte %ld", role, alignment, tensor.address);
  }
  if (bytes > tensor.bytes) {
    fail("%s overflows its buffer: the call spans %ld bytes, and %ld are left", role, bytes,
         tensor.bytes);
  }
}

char* Core::read(Pipe pipe, const char* role, int64_t address, int64_t bytes) {
  const Blocks blocks(address, bytes);
  if (pipe != kScalar) blocks.check_order(pipe, role, last_copy_in, kCopyIn, "writing");
  if (pipe == kCopyOut) blocks.check_order(pipe, role, last_vector_write, kVector, "writing");
  if (pipe != kScalar) blocks.stamp(pipe == kVector ? last_vector_access : last_copy_out, serial);

  const auto poisoned = [&](int64_t block) {
    return byte_mask(block, address, address + bytes) & ~written[block];
  };
  if (poisoned(blocks.first) || poisoned(blocks.last) ||
      !all_set(written.data() + blocks.first + 1, blocks.last - blocks.first - 1)) {
    int64_t block = blocks.first;
    while (!poisoned(block)) ++block;
    fail("%s holds poison: nothing has written byte %ld of the Unified Buffer", role,
         block * kBlock + __builtin_ctz(poisoned(block)));
  }
  return memory + address;
}

char* Core::write(Pipe pipe, const char* role, int64_t address, int64_t bytes) {
  const Blocks blocks(address, bytes);
  if (pipe != kScalar) {
    blocks.check_order(pipe, role, last_copy_in, kCopyIn, "writing");
    blocks.check_order(pipe, role, last_copy_out, kCopyOut, "reading");
  }
  if (pipe == kCopyIn) {
    blocks.check_order(pipe, role, last_vector_access, kVector, "using");
    blocks.stamp(last_copy_in, serial);
  } else if (pipe == kVector) {
    blocks.stamp(last_vector_access, serial);
    blocks.stamp(last_vector_write, serial);
  }
  for (int64_t edge : {blocks.first, blocks.last}) {
    written[edge] |= byte_mask(edge, address, address + bytes);
  }
  fill(written.data() + blocks.first + 1, 4, ~0u, blocks.last - blocks.first - 1);
  return memory + address;
}

void Core::poison(int64_t address, int64_t bytes) {
  if (bytes == 0) return;
  const Blocks blocks(address, bytes);
  for (int64_t edge : {blocks.first, blocks.last}) {
    written[edge] &= ~byte_mask(edge, address, address + bytes);
  }
  fill(written.data() + blocks.first + 1, 4, 0, blocks.last - blocks.first - 1);
}

int64_t block_index() {
  enter("GetBlockIdx");
  return core.index;
}

int64_t block_count() {
  enter("GetBlockNum");
  return core.setting.blocks;
}

void trap() {
  enter("Trap");
  fail("the kernel stopped itself (a tile formula does when live_tiles is too low)");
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
  for (Pipe other : {kVector, kCopyIn, kCopyOut}) core.learn(kScalar, core.snapshot(other));
}

void check_all_released() {
  for (const QueueBuffer& buffer : core.buffers) {
    if (buffer.state != QueueBuffer::kFree) {
      fail("the queue buffer at byte %ld was never freed", buffer.view.address);
    }
  }
  for (int from = 0; from < kPipes; ++from) {
    for (int to = 0; to < kPipes; ++to) {
      for (const Flag& flag : core.flags[from][to]) {
        if (flag.raised)
          fail("a SetFlag of %s_%s has no WaitFlag", kPipeNames[from], kPipeNames[to]);
      }
    }
  }
}

void get_value(const Local& tensor, int64_t index, void* value, int width) {
  enter("GetValue");
  core.check("the tensor", tensor, (index + 1) * width, width);
  const int64_t address = tensor.address + index * width;
  std::memcpy(value, core.read(kScalar, "the tensor", address, width), width);
  const int64_t block = address / kBlock;
  core.stall_for(core.last_copy_in[block] > core.last_vector_write[block] ? kCopyIn : kVector);
  ++core.scalar_reads;
}

void set_value(const Local& tensor, int64_t index, const void* value, int width) {
  enter("SetValue");
  core.check("the tensor", tensor, (index + 1) * width, width);
  std::memcpy(core.write(kScalar, "the tensor", tensor.address + index * width, width), value,
              width);
  core.clocks[kScalar].cycle += kScalarAccessCycles;
}

}  // namespace omf_sim
