// A launch's accesses to device memory: their bounds, and races between them.
#pragma once

#include "omf_sim/model.h"

namespace omf_sim {

// `count` runs of `length` bytes, each starting `pitch` bytes after the last.
struct Runs {
  int64_t count, length, pitch;
  int64_t span() const { return (count - 1) * pitch + length; }
};

// Checks and records an access by the call last issued, and says where the bytes really are.
char* access_global(Pipe pipe, const Global& tensor, const Runs& runs);
void check_pointer_argument(size_t position, const void* pointer);

void forget_global_accesses();
// Cores run one after another here, so their races can only be found once all have finished.
void check_global_races();

}  // namespace omf_sim
