#include "pointers.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "core.h"
#include "omf_sim/runtime.h"
#include "reg_buffer.h"

namespace omf_sim {

bool pages_are_lent = false;

namespace {

constexpr char kCall[] = "a __gm__ pointer";
const size_t kPage = sysconf(_SC_PAGESIZE);

struct Page {
  char* address;
  const char* touched;
  const char* backing;
  size_t bytes;  // that are in the allocation
};
std::vector<Page> lent;
struct sigaction host_handler;

// With room on both sides, so that a pointer that has strayed is still known for what it is.
char* buffer_window() {
  static char* const start = static_cast<char*>(mmap(
      nullptr, 3 * kMaxBufferBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  return start + kMaxBufferBytes;
}

bool is_in_window(const void* pointer) {
  return uintptr_t(pointer) - uintptr_t(buffer_window() - kMaxBufferBytes) < 3 * kMaxBufferBytes;
}

// Runs in the signal handler, but only ever interrupts a kernel's own scalar code.
void lend_page(void* touched) {
  if (is_in_window(touched) && core.open_functions) return reg::lend_for_scalar_read(touched);
  if (is_in_window(touched)) {
    core.call = "a __ubuf__ pointer";
    fail("scalar code cannot follow it here: use GetValue and SetValue");
  }
  core.call = kCall;
  const auto allocation = find_allocation(touched);
  if (!allocation) fail("%p is outside all live device memory", touched);
  char* page = static_cast<char*>(touched) - uintptr_t(touched) % kPage;
  const size_t offset = page - allocation->address;
  lent.push_back({page, static_cast<char*>(touched), allocation->backing + offset,
                  std::min(kPage, allocation->size - offset)});
  pages_are_lent = true;
  mprotect(page, kPage, PROT_READ | PROT_WRITE);
  std::memcpy(page, lent.back().backing, lent.back().bytes);
}

void forget_lent_pages() {
  for (const Page& page : lent) {
    madvise(page.address, kPage, MADV_DONTNEED);
    mprotect(page.address, kPage, PROT_NONE);
  }
  lent.clear();
  reg::forget_scalar_reads();
  pages_are_lent = false;
}

void on_segmentation_fault(int signal, siginfo_t* info, void*) {
  const bool was_sent = info->si_code <= 0;
  if (in_kernel && !was_sent) return lend_page(info->si_addr);
  sigaction(signal, &host_handler, nullptr);
  if (was_sent) raise(signal);  // any other comes again, when its access is retried
}

}  // namespace

KernelPointers::KernelPointers() {
  struct sigaction handler = {};
  handler.sa_sigaction = on_segmentation_fault;
  handler.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_NODEFER;  // a fault jumps out of it
  sigaction(SIGSEGV, &handler, &host_handler);
}

KernelPointers::~KernelPointers() {
  forget_lent_pages();
  sigaction(SIGSEGV, &host_handler, nullptr);
}

// Of a page's reads only the first is seen, and of its stores only those that change a byte.
void settle_lent_pages() {
  core.call = kCall;
  core.issue(kScalar, kScalarAccessCycles);
  for (const Page& page : lent) {
    if (std::any_of(page.address + page.bytes, page.address + kPage, std::identity())) {
      fail("a scalar store to global memory runs past the end of its allocation");
    }
    if (!std::memcmp(page.address, page.backing, page.bytes)) {
      access_scalar({page.touched}, 1, false, true);
      ++core.scalar_reads;
      continue;
    }
    for (size_t byte = 0; byte < page.bytes; ++byte) {
      if (page.address[byte] == page.backing[byte]) continue;
      *access_scalar({page.address, byte}, 1, true, true) = page.address[byte];
    }
  }
  forget_lent_pages();
}

uintptr_t buffer_pointer(const Local& tensor) {
  enter_anywhere("GetPhyAddr");
  if (tensor.buffer == Local::kUnset) fail("the tensor has no buffer: InitBuffer comes first");
  reg::remember_tensor(tensor);
  return uintptr_t(buffer_window()) + tensor.address;
}

int64_t buffer_address(const void* pointer) {
  if (!is_in_window(pointer)) fail("%p is no __ubuf__ pointer: take one from GetPhyAddr", pointer);
  return static_cast<const char*>(pointer) - buffer_window();
}

}  // namespace omf_sim
