// A launch's accesses to device memory: their bounds, and races between them.
//
// Scalar accesses pass through a cache of 64-byte lines in each core, which neither copies nor
// other cores keep up to date. The model reads and writes memory itself, and finds afterwards the
// accesses for which that cache could have given another result.
#pragma once

#include <unordered_map>

#include "omf_sim/model.h"

namespace omf_sim {

// `count` runs of `length` bytes, each starting `pitch` bytes after the last.
struct Runs {
  int64_t count, length, pitch;
  int64_t span() const { return (count - 1) * pitch + length; }
};

struct ScalarCache {
  struct Line {
    int64_t cleaned = 0;  // when, counting the launch's accesses
    int64_t loaded = 0;   // 0: not since then
    int loaded_in_meeting = 0;
    int64_t store = -1;  // the record of its first store since then
  };
  std::unordered_map<uintptr_t, Line> lines;
  int64_t all_cleaned = 0;
};

// Checks the bounds of `span` bytes, and says where they really are.
char* locate_global(const Global& tensor, int64_t span);
// The same, recording an access by the call last issued.
char* access_global(Pipe pipe, const Global& tensor, const Runs& runs);
char* access_scalar(const Global& element, int width, bool writes, bool cached);
void check_pointer_argument(size_t position, const void* pointer);
// For a core that returns, whose cache must be clean.
void finish_global_accesses();

void forget_global_accesses();
// Cores run one after another here, so their races can only be found once all have finished.
void check_global_races();

}  // namespace omf_sim
