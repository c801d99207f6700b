#include "reg_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "pointers.h"
#include "reg_function.h"

namespace omf_sim::reg {
namespace {

constexpr char kScalarCall[] = "a __ubuf__ pointer";
const size_t kPage = sysconf(_SC_PAGESIZE);

std::vector<char*> scalar_reads;  // the first in each lent page

char* page_of(char* pointer) { return pointer - uintptr_t(pointer) % kPage; }

void check_physical(int64_t address, int64_t count) {
  if (address < 0 || address + count > physical_buffer_bytes(run.arch)) {
    fail("bytes %ld to %ld are outside the Unified Buffer", address, address + count);
  }
}

}  // namespace

LastAccess last_load, last_store;

// Only a byte's latest access counts, since that was itself checked against the one before.
void check_store_order(int64_t address, int64_t count) {
  if (!may_race_with_store(address, count)) return;
  uint32_t checked = 0;
  for (int64_t at = address; at < address + count;
       at = std::min(last_load.next_change(at), last_store.next_change(at))) {
    const bool is_load = last_load[at] > last_store[at];
    const uint32_t earlier = is_load ? last_load[at] : last_store[at];
    if (std::exchange(checked, earlier) == earlier || !is_live(earlier) ||
        earlier <= (is_load ? function.load_to_store : function.store_to_store) ||
        shares_register_with(earlier) || needs_result_of(earlier)) {
      continue;
    }
    breach(Rule::kMemoryBarrier,
           "an earlier %s may still be %s byte %ld: they need LocalMemBar<VEC_%s, VEC_STORE> "
           "between them",
           is_load ? "load" : "store", is_load ? "reading" : "writing", at,
           is_load ? "LOAD" : "STORE");
  }
}

void Target::check_bounds(int64_t offset, int64_t count) const {
  const int64_t first = address_ + offset;
  check_physical(first, count);
  if (!tensor_.bytes) {
    breach(Rule::kTensorBounds, "byte %ld is in no tensor that GetPhyAddr was asked for", first);
  } else if (first < tensor_.address || first + count > end_of(tensor_)) {
    breach(Rule::kTensorBounds, "it overflows its buffer: it reaches byte %ld of a tensor of %ld",
           first + count - 1 - tensor_.address, tensor_.bytes);
  }
}

void Target::read(int64_t offset, uint8_t* bytes, Doubt* doubts, int64_t count) const {
  const int64_t first = address_ + offset;
  check_physical(first, count);
  std::memcpy(bytes, core.memory + first, count);
  const int64_t inside = std::clamp<int64_t>(end_of(tensor_) - first, 0, count);
  if (inside < count) {
    const Taint beyond{UINT8_MAX, reader_of(core.call, "lanes past the end of the tensor")};
    std::fill(doubts + inside, doubts + count, as_doubt(beyond));
    if (!inside) return;
  }
  check_held();
  core.read(kVector, "src", first, inside);

  // Whole registers are loaded for the sake of a few lanes, so only the use of a lane can be wrong.
  std::fill_n(doubts, inside, 0);
  if (last_store.may_follow(function.store_to_load, first, inside)) {
    for (int64_t i = 0; i < inside; ++i) {
      const uint32_t store = last_store[first + i];
      if (is_live(store) && store > function.store_to_load && !shares_register_with(store)) {
        doubts[i] = kUnorderedLoad;
      }
    }
  } else if (core.is_clean(first, inside)) {
    return last_load.record(first, inside);
  }
  Taint taints[2 * kBytes];
  core.load_taint("src", first, inside, taints);
  for (int64_t i = 0; i < inside; ++i) doubts[i] = std::max(doubts[i], as_doubt(taints[i]));
  for (const Doubt *run = doubts, *end = doubts + inside; (run = std::find(run, end, 0)) != end;) {
    const Doubt* const stop = std::find_if(run, end, std::identity());
    last_load.record(first + (run - doubts), stop - run);
    run = stop;
  }
}

void Target::write(int64_t offset, const uint8_t* bytes, const Doubt* doubts, int64_t count) const {
  if (!count) return;
  const int64_t first = address_ + offset;
  check_bounds(offset, count);
  check_held();
  check_store_order(first, count);
  std::memcpy(core.write(kVector, "dst", first, count), bytes, count);
  last_store.record(first, count);
  Doubt any = 0;
  for (int64_t i = 0; i < count; ++i) any |= doubts[i];
  if (!any) return;
  if (std::count(doubts, doubts + count, kUnorderedLoad)) require_certain("src", kUnorderedLoad);
  Taint taints[2 * kBytes];
  std::transform(doubts, doubts + count, taints, as_taint);
  core.store_taint(first, count, taints);
}

void remember_tensor(const Local& tensor) {
  const auto covers = [](const Local& a, const Local& b) {
    return a.address <= b.address && end_of(a) >= end_of(b);
  };
  for (const Local& known : core.pointed_to) {
    if (known.buffer == tensor.buffer && covers(known, tensor)) return;
  }
  std::erase_if(core.pointed_to, [&](const Local& known) {
    const bool overlaps = known.address < end_of(tensor) && tensor.address < end_of(known);
    return covers(tensor, known) || (overlaps && known.buffer != tensor.buffer);
  });
  core.pointed_to.push_back(tensor);
}

void forget_accesses() {
  last_load.forget();
  last_store.forget();
}

void lend_for_scalar_read(void* touched) {
  core.call = kScalarCall;
  char *const pointer = static_cast<char*>(touched), *const page = page_of(pointer);
  if (std::ranges::count(scalar_reads, page, page_of)) {
    fail("a scalar store in a vector function is not modelled");
  }
  check_physical(buffer_address(pointer), 1);
  scalar_reads.push_back(pointer);
  function.has_scalar_reads = true;
  mprotect(page, kPage, PROT_READ | PROT_WRITE);
  std::memcpy(page, core.memory + buffer_address(page), kPage);
  mprotect(page, kPage, PROT_READ);
}

void settle_scalar_reads() {
  for (const char* pointer : scalar_reads) {
    core.call = kScalarCall;
    const Target target(pointer, 1);
    target.check_bounds(0, 1);
    core.read(kVector, "the scalar", target.address(), 1);
    core.require_clean("the scalar", target.address(), 1);
    const uint32_t store = last_store[target.address()];
    if (is_live(store) && store > function.store_to_scalar) {
      breach(Rule::kMemoryBarrier,
             "an earlier store may still be writing it: they need LocalMemBar<VEC_STORE, "
             "SCALAR_LOAD> between them");
    }
  }
  forget_scalar_reads();
}

void forget_scalar_reads() {
  for (char* pointer : scalar_reads) mprotect(page_of(pointer), kPage, PROT_NONE);
  scalar_reads.clear();
  function.has_scalar_reads = false;
}

}  // namespace omf_sim::reg
