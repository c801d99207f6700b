// Device addresses come from a range that the host may not touch. None is ever reused, so a
// pointer to a freed block stays invalid.
#include "memory.h"

#include <acl/acl_base.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>

#include "devices.h"
#include "errors.h"

namespace omf_sim {
namespace {

constexpr size_t kAddressSpace = size_t{1} << 43;
constexpr size_t kGap = 64 << 10;  // between blocks, so that an overrun lands in none
constexpr int kPoison = 0xff;      // NaN in every float type

struct Heap {
  std::mutex mutex;
  std::map<const char*, Allocation> blocks;
  std::map<const char*, size_t> pinned;
  size_t next_offset = kGap;
  size_t in_use[kPhysicalDevices] = {};
};

Heap& heap = *new Heap;  // never destroyed: tensors are freed during exit
std::atomic<char*> range{nullptr};
struct sigaction previous_handler;

void explain_host_access(int signal, siginfo_t* info, void*) {
  static constexpr char kMessage[] =
      "omf-sim: host code touched device memory. Only kernels and aclrtMemcpy may.\n";
  if (is_device_address(info->si_addr)) {
    [[maybe_unused]] auto written = write(STDERR_FILENO, kMessage, sizeof kMessage - 1);
  }
  sigaction(signal, &previous_handler, nullptr);
  raise(signal);
}

void reserve_range() {
  void* start =
      mmap(nullptr, kAddressSpace, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) {
    throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION, "cannot reserve 8 TiB of addresses; see ulimit -v");
  }
  range = static_cast<char*>(start);
  struct sigaction handler = {};
  handler.sa_sigaction = explain_host_access;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGSEGV, &handler, &previous_handler);
}

char* host_bytes(size_t size) {
  require(size > 0, "the size must not be 0");
  void* bytes = nullptr;
  if (posix_memalign(&bytes, 512, size) == 0) return static_cast<char*>(bytes);
  throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION, "the host has no " + std::to_string(size) + " bytes");
}

std::string hex(const void* address) {
  char text[24];
  std::snprintf(text, sizeof text, "%p", address);
  return text;
}

}  // namespace

void* allocate(int device, size_t size) {
  std::lock_guard lock(heap.mutex);
  if (!range) reserve_range();
  if (size > kDeviceMemoryBytes - heap.in_use[device] ||
      heap.next_offset + size + kGap > kAddressSpace) {
    throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION,
                "a simulated device holds " + std::to_string(kDeviceMemoryBytes >> 30) +
                    " GiB and has no room for " + std::to_string(size) + " bytes");
  }
  char* backing = host_bytes(size);
  std::memset(backing, kPoison, size);
  char* address = range + heap.next_offset;
  heap.next_offset += (size / kGap + 2) * kGap;
  heap.in_use[device] += size;
  heap.blocks[address] = {address, backing, size, device};
  return address;
}

void release(void* address) {
  std::lock_guard lock(heap.mutex);
  auto block = heap.blocks.extract(static_cast<char*>(address));
  require(!block.empty(), "the address is not the start of a live device block");
  heap.in_use[block.mapped().device] -= block.mapped().size;
  std::free(block.mapped().backing);
}

size_t bytes_in_use(int device) {
  std::lock_guard lock(heap.mutex);
  return heap.in_use[device];
}

bool is_device_address(const void* address) {
  const auto start = reinterpret_cast<uintptr_t>(range.load());
  return start && reinterpret_cast<uintptr_t>(address) - start < kAddressSpace;
}

std::optional<Allocation> find_allocation(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  std::lock_guard lock(heap.mutex);
  auto after = heap.blocks.upper_bound(byte);
  if (after == heap.blocks.begin()) return std::nullopt;
  const Allocation& block = std::prev(after)->second;
  if (byte >= block.address + block.size) return std::nullopt;
  return block;
}

char* backing_of(const void* address, size_t size) {
  const auto block = find_allocation(address);
  if (!block) {
    throw Error(ACL_ERROR_INVALID_PARAM,
                hex(address) + (is_device_address(address) ? " is in no live device block"
                                                           : " is host memory, not device memory"));
  }
  const size_t offset = static_cast<const char*>(address) - block->address;
  if (size > block->size - offset) {
    throw Error(ACL_ERROR_INVALID_PARAM, std::to_string(size) + " bytes at offset " +
                                             std::to_string(offset) + " overrun a block of " +
                                             std::to_string(block->size));
  }
  return block->backing + offset;
}

void* allocate_pinned(size_t size) {
  char* bytes = host_bytes(size);
  std::lock_guard lock(heap.mutex);
  heap.pinned[bytes] = size;
  return bytes;
}

void release_pinned(void* address) {
  std::lock_guard lock(heap.mutex);
  require(heap.pinned.erase(static_cast<char*>(address)), "aclrtMallocHost gave no such address");
  std::free(address);
}

bool is_pinned(const void* address) {
  const auto* byte = static_cast<const char*>(address);
  std::lock_guard lock(heap.mutex);
  auto block = heap.pinned.upper_bound(byte);
  if (block == heap.pinned.begin()) return false;
  --block;
  return byte < block->first + block->second;
}

}  // namespace omf_sim
