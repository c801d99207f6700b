#include "global_memory.h"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "core.h"
#include "omf_sim/runtime.h"

namespace omf_sim {
namespace {

struct Access {
  const char* call;
  const char* address;
  Runs runs;
  int64_t core;
  Pipe pipe;
  uint32_t serial;
  std::array<uint32_t, kPipes> finished;
};

struct WrittenRun {
  const char *begin, *end;
  const char* reach;  // the furthest end among this run and those sorted before it
  size_t access;
};

std::vector<Access> reads, writes;
std::vector<WrittenRun> written;

Allocation allocation_of(const char* role, const void* pointer) {
  const auto allocation = find_allocation(pointer);
  if (!allocation)
    fail("%s is %p: a host pointer, or outside all live device memory", role, pointer);
  if (allocation->device != core.setting.device) {
    fail("%s is on device %d, but the kernel runs on device %d", role, allocation->device,
         core.setting.device);
  }
  return *allocation;
}

void check_pair(const Access& write, const Access& other, const char* address) {
  const char* verb = other.pipe == kCopyOut ? "write" : "read";
  const auto& [earlier, later] =
      write.serial < other.serial ? std::pair(&write, &other) : std::pair(&other, &write);
  if (write.core == other.core && later->finished[earlier->pipe] >= earlier->serial) return;
  if (write.core == other.core && earlier->pipe == kScalar) return;
  core.call = other.call;
  core.index = other.core;
  if (write.core != other.core) {
    fail("two cores race: core %ld writes the global bytes at %p, which core %ld also %ss",
         write.core, address, other.core, verb);
  }
  fail("a %s of the global bytes at %p is not ordered against a copy to them", verb, address);
}

// Calls `visit` on each of the first `limit` written runs that meets [begin, end).
template <class Visit>
void each_overlap(size_t limit, const char* begin, const char* end, Visit visit) {
  auto run = std::partition_point(written.begin(), written.begin() + limit,
                                  [&](const WrittenRun& other) { return other.begin < end; });
  while (run != written.begin() && (--run)->reach > begin) {
    if (run->end > begin && !visit(*run)) return;
  }
}

void check_run(size_t limit, const Access& access, const char* begin) {
  each_overlap(limit, begin, begin + access.runs.length, [&](const WrittenRun& run) {
    check_pair(writes[run.access], access, std::max(begin, run.begin));
    return true;
  });
}

}  // namespace

char* access_global(Pipe pipe, const Global& tensor, const Runs& runs) {
  if (!tensor.base) fail("the global tensor is null: SetGlobalBuffer comes first");
  const Allocation allocation = allocation_of("the global tensor", tensor.base);
  const char* base = static_cast<const char*>(tensor.base);
  const uint64_t start = base - allocation.address;
  const uint64_t available = std::min<uint64_t>(allocation.size - start, tensor.declared_bytes);
  if (tensor.offset > available || uint64_t(runs.span()) > available - tensor.offset) {
    fail("global memory is out of bounds: the call spans %ld bytes from byte %ld of %lu",
         runs.span(), int64_t(tensor.offset), available);
  }
  const Runs merged = runs.pitch == runs.length ? Runs{1, runs.span(), 0} : runs;
  (pipe == kCopyOut ? writes : reads)
      .push_back({core.call, base + tensor.offset, merged, core.index, pipe, core.serial,
                  core.clocks[pipe].finished});
  return allocation.backing + start + tensor.offset;
}

void check_pointer_argument(size_t position, const void* pointer) {
  if (!pointer) return;
  char role[32];
  std::snprintf(role, sizeof role, "argument %zu", position);
  allocation_of(role, pointer);
}

void forget_global_accesses() {
  reads = {};
  writes = {};
  written = {};
}

void check_global_races() {
  for (size_t index = 0; index < writes.size(); ++index) {
    const Access& write = writes[index];
    for (int64_t run = 0; run < write.runs.count; ++run) {
      const char* begin = write.address + run * write.runs.pitch;
      written.push_back({begin, begin + write.runs.length, begin + write.runs.length, index});
    }
  }
  std::ranges::sort(written, {}, &WrittenRun::begin);
  for (size_t i = 1; i < written.size(); ++i) {
    if (written[i - 1].reach <= written[i].begin) continue;
    written[i].reach = std::max(written[i].end, written[i - 1].reach);
    check_run(i, writes[written[i].access], written[i].begin);
  }
  for (const Access& read : reads) {
    bool near_a_write = false;
    each_overlap(written.size(), read.address, read.address + read.runs.span(),
                 [&](const WrittenRun&) { return !(near_a_write = true); });
    for (int64_t run = 0; near_a_write && run < read.runs.count; ++run) {
      check_run(written.size(), read, read.address + run * read.runs.pitch);
    }
  }
}

}  // namespace omf_sim
