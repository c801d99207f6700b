#include "core.h"

#include <algorithm>
#include <cstring>

namespace omf_sim {

Run run;
Core core;
thread_local bool in_kernel = false;

namespace {

// The bits of `block` that lie in [begin, end).
uint32_t byte_mask(int64_t block, int64_t begin, int64_t end) {
  const int64_t low = std::max<int64_t>(begin - block * kBlock, 0);
  const int64_t high = std::min(end - block * kBlock, kBlock);
  return (uint64_t{1} << high) - (uint64_t{1} << low);
}

// g++ does not vectorise it with a conditional in place of the mask.
OMF_SIM_VECTORISED uint32_t greatest_but(uint32_t own, const uint32_t* values, int64_t count) {
  uint32_t result = 0;
  for (int64_t i = 0; i < count; ++i) result = std::max(result, values[i] & -(values[i] != own));
  return result;
}

OMF_SIM_VECTORISED bool all_set(const uint32_t* values, int64_t count) {
  uint32_t result = ~0u;
  for (int64_t i = 0; i < count; ++i) result &= values[i];
  return result == ~0u;
}

// A bit for each byte of a block that holds any poison.
OMF_SIM_VECTORISED uint32_t poisoned_bytes(const Taint* taints) {
  uint32_t bytes = 0;
  for (int i = 0; i < kBlock; ++i) bytes |= uint32_t(taints[i].bits != 0) << i;
  return bytes;
}

// The blocks that some bytes touch.
struct Blocks {
  Blocks(int64_t address, int64_t bytes)
      : begin(address), end(address + bytes), first(begin / kBlock), last((end - 1) / kBlock) {}

  void stamp(Core::PerBlock& serials) const {
    fill(&serials[first], 4, core.serial, last + 1 - first);
  }

  void set_bits(Core::PerBlock& bits, bool value) const {
    for (int64_t edge : {first, last}) {
      const uint32_t mask = byte_mask(edge, begin, end);
      bits[edge] = value ? bits[edge] | mask : bits[edge] & ~mask;
    }
    if (last - first > 1) fill(&bits[first + 1], 4, value ? ~0u : 0, last - first - 1);
  }

  void keep_earlier_vector_access() const {
    if (core.vectors_keep_order() || !is_pending(core.last_vector_access, kVector, kVector)) return;
    core.last_shared_read = core.serial;
    for (int64_t block = first; block <= last; ++block) {
      const uint32_t access = core.last_vector_access[block];
      if (access != core.serial) core.earlier_vector_access[block] = access;
    }
  }

  // Whether `pipe` may run before another call of `other`, among `serials`, has finished.
  bool is_pending(const Core::PerBlock& serials, Pipe pipe, Pipe other) const {
    return greatest_but(core.serial, &serials[first], last + 1 - first) >
           core.clocks[pipe].finished[other];
  }

  void check_order(Pipe pipe, const char* role, const Core::PerBlock& serials, Pipe other,
                   const char* verb) const {
    const bool among_vectors = pipe == kVector && other == kVector;
    if (among_vectors && core.vectors_keep_order()) return;
    if (other == kScalar && !core.has_unordered_scalar_writes) return;
    if (!is_pending(serials, pipe, other)) return;

    if (pipe != kScalar && other != kScalar && !among_vectors) {
      breach(Rule::kOrder,
             "%s is not ordered after the %s pipe, which may still be %s it: no queue, flag or "
             "barrier makes %s wait",
             role, kPipeNames[other], verb, kPipeNames[pipe]);
    } else if (pipe == kScalar && core.compiler_syncs()) {
      core.learn(kScalar, core.snapshot(other));
    } else {
      breach(Rule::kAutoSync,
             "%s is not ordered after the %s pipe, which may still be %s it: it needs %s%s%s%s, "
             "because %s%s",
             role, kPipeNames[other], verb, among_vectors ? "PipeBarrier<PIPE_" : "the event ",
             kPipeNames[other], among_vectors ? ">" : "_", among_vectors ? "" : kPipeNames[pipe],
             !run.auto_sync ? "automatic synchronisation is off"
                            : "the compiler does not synchronise a function that is not inline: ",
             !run.auto_sync     ? ""
             : core.out_of_line ? core.out_of_line
                                : "the one that wrote it");
    }
  }

  int64_t begin, end, first, last;
};

}  // namespace

void check_overlap(const char* role, const Local& dst, int64_t dst_bytes, const Local& src,
                   int64_t src_bytes, bool in_place) {
  if (dst.address >= src.address + src_bytes || src.address >= dst.address + dst_bytes) return;
  if (!in_place) {
    breach(Rule::kOverlap, "dst overlaps %s, and this call cannot work in place", role);
  } else if (dst.address != src.address) {
    breach(Rule::kOverlap, "dst partly overlaps %s: they start %ld bytes apart", role,
           dst.address - src.address);
  }
}

void Core::start(int64_t block) {
  for (PerBlock* values :
       {&clean, &has_taint, &last_vector_access, &last_vector_write, &last_copy_in, &last_copy_out,
        &last_scalar_write, &earlier_vector_access}) {
    values->fill(0);
  }
  static_cast<CoreState&>(*this) = {};
  index = block;
  control = run.control;
}

void Core::issue(Pipe pipe, double cycles) {
  ++serial;
  learn(pipe, clocks[kScalar]);  // the scalar pipe issues every call
  clocks[pipe].cycle += cycles;
}

void Core::issue_vector(Cost cost, int64_t repeats, bool two_tensor_count_form) {
  ++vector_calls;
  issue(kVector, vector_cycles(run.arch, cost, repeats, two_tensor_count_form));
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
      breach(Rule::kQueueUse, "%s is used after FreeTensor", role);
    } else if (buffer->state == QueueBuffer::kQueued) {
      breach(Rule::kQueueUse, "%s is used between EnQue and DeQue", role);
    }
  }
  if (tensor.address % alignment) {
    fail("%s must be aligned to %ld bytes; it starts at byte %ld", role, alignment, tensor.address);
  }
  if (bytes <= tensor.bytes) return;
  breach(Rule::kTensorBounds, "%s overflows its buffer: the call spans %ld bytes, and %ld are left",
         role, bytes, tensor.bytes);
  if (tensor.address + bytes > physical_buffer_bytes(run.arch)) {
    fail("%s runs past the end of the Unified Buffer, to byte %ld", role, tensor.address + bytes);
  }
}

char* Core::read(Pipe pipe, const char* role, int64_t address, int64_t bytes) {
  const Blocks blocks(address, bytes);
  blocks.check_order(pipe, role, last_copy_in, kCopyIn, "writing");
  blocks.check_order(pipe, role, last_vector_write, kVector, "writing");
  if (pipe != kScalar) {
    blocks.check_order(pipe, role, last_scalar_write, kScalar, "writing");
    if (pipe == kVector) blocks.keep_earlier_vector_access();
    blocks.stamp(pipe == kVector ? last_vector_access : last_copy_out);
  }
  return memory + address;
}

char* Core::write(Pipe pipe, const char* role, int64_t address, int64_t bytes) {
  const Blocks blocks(address, bytes);
  blocks.check_order(pipe, role, last_copy_in, kCopyIn, "writing");
  blocks.check_order(pipe, role, last_copy_out, kCopyOut, "reading");
  blocks.check_order(pipe, role, last_vector_access, kVector, "using");
  if (last_shared_read == serial)
    blocks.check_order(pipe, role, earlier_vector_access, kVector, "using");
  if (pipe != kScalar) blocks.check_order(pipe, role, last_scalar_write, kScalar, "writing");
  if (pipe == kCopyIn) {
    blocks.stamp(last_copy_in);
  } else if (pipe == kVector) {
    blocks.stamp(last_vector_access);
    blocks.stamp(last_vector_write);
  } else if (!compiler_syncs()) {
    blocks.stamp(last_scalar_write);
    has_unordered_scalar_writes = true;
  }
  blocks.set_bits(clean, true);
  return memory + address;
}

char* Core::write_block(int64_t block, uint32_t mask) {
  const auto& finished = clocks[kVector].finished;
  const uint32_t was_clean = clean[block];
  if (last_copy_in[block] > finished[kCopyIn] || last_copy_out[block] > finished[kCopyOut] ||
      last_scalar_write[block] > finished[kScalar] || !follows_vectors(block) ||
      last_shared_read == serial) {
    write(kVector, "dst", block * kBlock, kBlock);
  }
  clean[block] = was_clean | mask;
  last_vector_access[block] = last_vector_write[block] = serial;
  return memory + block * kBlock;
}

void Core::poison(int64_t address, int64_t bytes) {
  if (bytes == 0) return;
  const Blocks blocks(address, bytes);
  blocks.set_bits(clean, false);
  blocks.set_bits(has_taint, false);
}

bool Core::is_clean(int64_t address, int64_t bytes) const {
  const Blocks blocks(address, bytes);
  for (int64_t edge : {blocks.first, blocks.last}) {
    if (byte_mask(edge, blocks.begin, blocks.end) & ~clean[edge]) return false;
  }
  return blocks.last - blocks.first < 2 ||
         all_set(&clean[blocks.first + 1], blocks.last - blocks.first - 1);
}

void Core::require_clean(const char* role, int64_t address, int64_t bytes) {
  if (is_clean(address, bytes)) return;
  while (is_clean(address, 1)) ++address;
  const bool was_read = has_taint[address / kBlock] >> address % kBlock & 1;
  report_poison(role, was_read ? taints[address] : Taint{UINT8_MAX});
}

void Core::load_taint(const char* role, int64_t address, int64_t bytes, Taint* to) const {
  const Taint unread{UINT8_MAX, reader_of(call, role)};
  for (int64_t at = address, end = address + bytes; at < end;) {
    const int64_t block = at / kBlock, stop = std::min(end, (block + 1) * kBlock);
    const uint32_t dirty = ~clean[block], known = has_taint[block];
    if ((dirty & known) == ~0u) {
      to = std::copy(taints + at, taints + stop, to);
    } else if ((dirty & ~known) == ~0u) {
      to = std::fill_n(to, stop - at, unread);
    } else {
      for (uint32_t bit = 1u << at % kBlock; at < stop; ++at, bit <<= 1)
        *to++ = !(dirty & bit) ? Taint() : known & bit ? taints[at] : unread;
    }
    at = stop;
  }
}

void Core::store_taint(int64_t address, int64_t bytes, const Taint* from) {
  for (int64_t at = address; at < address + bytes; ++at, ++from) {
    if (!from->bits) continue;
    clean[at / kBlock] &= ~(1u << at % kBlock);
    has_taint[at / kBlock] |= 1u << at % kBlock;
    taints[at] = *from;
  }
}

void Core::store_block_taint(int64_t block, uint32_t mask, const Taint* from) {
  const uint32_t poisoned = poisoned_bytes(from) & mask;
  clean[block] &= ~poisoned;
  has_taint[block] |= poisoned;
  Taint* const to = taints + block * kBlock;
  if (poisoned == ~0u) return void(std::copy_n(from, kBlock, to));
  for (uint32_t rest = poisoned; rest; rest &= rest - 1)
    to[__builtin_ctz(rest)] = from[__builtin_ctz(rest)];
}

void Core::load(const char* role, int64_t address, int64_t bytes, Vector& vector, int at) {
  std::memcpy(vector.bytes + at, read(kVector, role, address, bytes), bytes);
  if (vector.tainted || !is_clean(address, bytes))
    load_taint(role, address, bytes, vector.taints() + at);
}

void Core::store(int64_t address, int64_t bytes, const Vector& vector, int at) {
  std::memcpy(write(kVector, "dst", address, bytes), vector.bytes + at, bytes);
  for (int byte = 0; vector.tainted && byte < bytes; ++byte) {
    const Taint taint = vector.byte_taint(at + byte);
    store_taint(address + byte, 1, &taint);
  }
}

void Core::move(const char* role, int64_t to, int64_t from, int64_t bytes) {
  if (is_clean(from, bytes)) {
    const char* source = read(kVector, role, from, bytes);
    std::memmove(write(kVector, "dst", to, bytes), source, bytes);
    return;
  }
  Vector values;
  for (int64_t at = 0; at < bytes; at += kRepeat) {
    load(role, from + at, std::min(kRepeat, bytes - at), values);
    store(to + at, std::min(kRepeat, bytes - at), values);
  }
}

}  // namespace omf_sim
