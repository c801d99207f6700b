// Plain data that passes from a binding to the kernel library, and on to the device.
#pragma once

#include "omf/matrix/task.h"

namespace omf::matrix {

constexpr int32_t kFloatBytes = 4;
constexpr int32_t kLaneStep = 8;      // floats in a 32-byte block, the unit of addressing
constexpr int32_t kRepeat = 64;       // floats that an instruction takes at once
constexpr int32_t kMaxRepeats = 255;  // of one instruction
constexpr int32_t kMaxGathered = kMaxRepeats * kRepeat;  // by one Gather on dav-2201

// How a batch is cut across cores, and into groups that each solves at once.
struct Share {
  int64_t count;
  int64_t per_core;  // matrices; the last core takes what is left
  int32_t cores;
  int32_t lanes;  // matrices in a group: a multiple of kLaneStep, or 0 if that many do not fit
  // If problems are cut (strips.h), `count` is of strips, and each problem has `strips` of them.
  int32_t strips = 0;
  int32_t columns = 0, first_column = 0;  // of the whole problem, and where its strips begin
};

// How a large input comes in: this many of its rows or columns at a time, whichever are dense.
struct Pieces {
  int32_t lines = 0;  // 0 if it comes whole
  bool are_rows = true;
};

struct Plan {
  Task task;
  Share share;
  int32_t input_bytes[kMaxInputs], output_bytes;
  Pieces input_pieces[kMaxInputs];
  int32_t staged, scratch, blocks, tile;  // in floats
};

struct Launch {
  uint8_t *inputs[kMaxInputs], *outputs[kMaxOutputs];  // dense batches, or null
  Plan plan;
};

using Launcher = void(const Launch& launch, void* stream);

}  // namespace omf::matrix
