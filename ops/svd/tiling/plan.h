// Plain data that passes from the binding to the kernel library, and on to the device.
#pragma once

#include <cstdint>

#include "kernel/size_limits.h"
#include "omf/element.h"

namespace omf::svd {

constexpr int32_t kLaneStep = 8;    // floats in a 32-byte block, the unit of addressing
constexpr int32_t kRepeat = 64;     // floats that an instruction takes at once
constexpr int32_t kLines = 7;       // short vectors that a core holds beside the matrices
constexpr int32_t kLiveTiles = 10;  // that finding a rotation takes

// A wide or square matrix is read transposed, as on the CPU, so that rows >= columns. The long
// factor is then rows x long_columns, and the short one columns x columns.
struct Plan {
  int64_t count;
  int64_t per_core;  // matrices; the last core takes what is left
  int32_t cores;
  int32_t lanes;  // matrices solved at once: a multiple of kLaneStep, or 0 if that many do not fit
  Element type;
  int32_t rows, columns;
  int32_t long_columns;  // 0 when only the singular values are wanted
  int32_t down, across;  // the input's strides
  int32_t wide;
  // Buffer sizes, in elements. `staged` holds floats on their way from or to a half type.
  int32_t input, output, staged, scratch, matrices, line, tile;
};

// U and Vh are column-major.
struct Launch {
  uint8_t *a, *u, *s, *vh;
  Plan plan;
};

using Launcher = void(const Launch& launch, void* stream);

}  // namespace omf::svd
