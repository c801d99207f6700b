#include "global_memory.h"

#include <algorithm>
#include <cstdio>
#include <vector>

#include "core.h"
#include "omf_sim/runtime.h"

namespace omf_sim {
namespace {

constexpr uintptr_t kLine = 64;

// A store through the cache stands for its whole line, from when that was loaded until it is
// cleaned.
struct Access {
  const char* call;
  const char* address;
  Runs runs;
  int64_t core;
  Pipe pipe;
  uint32_t serial;
  std::array<uint32_t, kPipes> finished;
  bool writes, cached;
  Op atomic;
  int64_t begin, end;               // among the launch's accesses
  int first_meeting, last_meeting;  // between which calls of SyncAll
};

struct WrittenRun {
  const char *begin, *end;
  const char* reach;  // the furthest end among this run and those sorted before it
  size_t access;
};

std::vector<Access> reads, writes;
std::vector<WrittenRun> written;
std::vector<int> meetings_attended;  // by each core
int64_t now = 0;

Allocation allocation_of(const char* role, const void* pointer) {
  const auto allocation = find_allocation(pointer);
  if (!allocation)
    fail("%s is %p: a host pointer, or outside all live device memory", role, pointer);
  if (allocation->device != run.device) {
    fail("%s is on device %d, but the kernel runs on device %d", role, allocation->device,
         run.device);
  }
  return *allocation;
}

// A core that returns without calling SyncAll is not waited for.
bool meeting_parts(const Access& before, const Access& after) {
  return before.last_meeting < std::min(after.first_meeting, meetings_attended[before.core]);
}

void check_pair(const Access& write, const Access& other, const char* address) {
  const bool same_core = write.core == other.core;
  if (same_core && write.cached && other.cached) return;
  if (write.atomic != Op::kMove && write.atomic == other.atomic) return;
  const Access* store = write.cached ? &write : other.cached && other.writes ? &other : nullptr;
  const char* verb = other.writes ? "write" : "read";
  const auto& [earlier, later] =
      write.serial < other.serial ? std::pair(&write, &other) : std::pair(&other, &write);
  const bool apart = meeting_parts(write, other) || meeting_parts(other, write);
  core.call = (store ? *store : other).call;
  core.index = other.core;

  if (store && (same_core ? write.begin < other.end && other.begin < write.end : !apart)) {
    const Access& rival = store == &write ? other : write;
    core.index = store->core;
    breach(
        Rule::kScalarStore,
        "a scalar store to global memory holds the whole 64-byte line at %p in this core's cache, "
        "while %s on core %ld %ss it",
        store->address, rival.call, rival.core, rival.writes ? "write" : "read");
  } else if (!same_core && !apart) {
    breach(Rule::kRace,
           "two cores race: core %ld writes the global bytes at %p, which core %ld also %ss",
           write.core, address, other.core, verb);
  } else if (same_core && earlier->pipe != kScalar &&
             later->finished[earlier->pipe] < earlier->serial) {
    breach(Rule::kOrder, "a %s of the global bytes at %p is not ordered against a copy to them",
           verb, address);
  } else if (other.cached && !other.writes && other.begin < write.end && write.end < other.end) {
    core.call = other.call;
    breach(
        Rule::kScalarCache,
        "a scalar read of the global bytes at %p, which %s has rewritten, may come from the cache: "
        "call DataCacheCleanAndInvalid after the write",
        address, write.call);
  }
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

Access& record(Pipe pipe, uintptr_t address, const Runs& runs, bool is_write) {
  ++now;
  return (is_write ? writes : reads)
      .emplace_back(Access{core.call, reinterpret_cast<const char*>(address), runs, core.index,
                           pipe, core.serial, core.clocks[pipe].finished, is_write, false,
                           pipe == kCopyOut ? core.atomic : Op::kMove, now, now, core.meetings,
                           core.meetings});
}

uintptr_t address_of(const Global& tensor) { return uintptr_t(tensor.base) + tensor.offset; }

void clean(ScalarCache::Line& line) {
  if (line.store >= 0) {
    writes[line.store].end = now;
    writes[line.store].last_meeting = core.meetings;
  }
  line = {.cleaned = now};
}

}  // namespace

char* locate_global(const Global& tensor, int64_t span) {
  if (!tensor.base) fail("the global tensor is null: SetGlobalBuffer comes first");
  const Allocation allocation = allocation_of("the global tensor", tensor.base);
  const uint64_t start = static_cast<const char*>(tensor.base) - allocation.address;
  const uint64_t first = start + tensor.offset;  // a negative offset has wrapped, and wraps back
  constexpr char kMessage[] =
      "global memory is out of bounds: the call spans %ld bytes from byte %ld of %lu";
  if (first > allocation.size || uint64_t(span) > allocation.size - first) {
    fail(kMessage, span, int64_t(tensor.offset), allocation.size - start);
  }
  if (tensor.offset > tensor.declared_bytes ||
      uint64_t(span) > tensor.declared_bytes - tensor.offset) {
    breach(Rule::kDeclaredSize, kMessage, span, int64_t(tensor.offset),
           std::min<uint64_t>(tensor.declared_bytes, allocation.size - start));
  }
  return allocation.backing + first;
}

char* access_global(Pipe pipe, const Global& tensor, const Runs& runs) {
  char* bytes = locate_global(tensor, runs.span());
  record(pipe, address_of(tensor), runs.pitch == runs.length ? Runs{1, runs.span(), 0} : runs,
         pipe == kCopyOut);
  return bytes;
}

char* access_scalar(const Global& element, int width, bool is_write, bool cached) {
  char* bytes = locate_global(element, width);
  const uintptr_t address = address_of(element);
  if (!cached) {
    record(kScalar, address, {1, width, 0}, is_write);
    return bytes;
  }
  ScalarCache::Line& line = core.cache.lines[address / kLine];
  if (!line.loaded) {
    line.loaded = ++now;
    line.loaded_in_meeting = core.meetings;
  }
  if (!is_write) {
    // The chip prefetches, so the line may have come in at any time since it was last cleaned.
    Access& read = record(kScalar, address, {1, width, 0}, false);
    read.cached = true;
    read.begin = std::max(line.cleaned, core.cache.all_cleaned);
  } else if (line.store < 0) {
    line.store = writes.size();
    Access& store = record(kScalar, address / kLine * kLine, {1, kLine, 0}, true);
    store.cached = true;
    store.begin = line.loaded;
    store.first_meeting = line.loaded_in_meeting;
  }
  return bytes;
}

void clean_cache(const Global* element) {
  enter("DataCacheCleanAndInvalid");
  ++now;
  if (element) return clean(core.cache.lines[address_of(*element) / kLine]);
  for (auto& [number, line] : core.cache.lines) clean(line);
  core.cache.lines.clear();
  core.cache.all_cleaned = now;
}

void finish_global_accesses() {
  meetings_attended.resize(run.blocks);
  meetings_attended[core.index] = core.meetings;
  ++now;
  for (auto& [number, line] : core.cache.lines) {
    if (line.store < 0) continue;
    core.call = writes[line.store].call;
    breach(
        Rule::kScalarStore,
        "a scalar store to global memory, in the 64-byte line at %p, is still in the core's cache "
        "when the kernel returns: call DataCacheCleanAndInvalid, or write with DataCopyPad",
        writes[line.store].address);
    clean(line);
  }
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
  now = 0;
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
