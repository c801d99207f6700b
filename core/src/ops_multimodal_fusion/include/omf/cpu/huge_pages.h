// Huge pages for large results.
#pragma once

#include <sys/mman.h>

#include <cstdint>

namespace omf::cpu {

constexpr uint64_t kLeastForHugePages = 4 << 20;  // bytes

// Writing a large fresh result is bound by page faults, and one huge page replaces 512 of them.
// This is advice, which a system without huge pages ignores.
inline void ask_for_huge_pages(void* start, uint64_t bytes) {
  constexpr uintptr_t kHugePage = 2 << 20;
  const auto begin = (reinterpret_cast<uintptr_t>(start) + kHugePage - 1) & -kHugePage;
  const auto end = (reinterpret_cast<uintptr_t>(start) + bytes) & -kHugePage;
  if (begin < end) madvise(reinterpret_cast<void*>(begin), end - begin, MADV_HUGEPAGE);
}

}  // namespace omf::cpu
