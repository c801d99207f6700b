// For plugins with a hand-written kernel/cpu.cpp: one share of flat buffers of one type.
#pragma once

#include <cstdint>

#include "omf/element.h"

namespace omf::cpu {

struct Span {
  Element type;
  const void* x;
  const void* y;  // null for a function of one tensor
  void* out;
  int64_t count;
  int order;  // which member of a family of functions
};

using Kernel = void(const Span&);

}  // namespace omf::cpu
