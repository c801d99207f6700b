// What the binding may ask of the solver.
#pragma once

#include "omf/matrix/task.h"

namespace omf::cholesky {

enum Input { kMatrix };  // only its lower triangle counts
enum Output { kResult, kInfo };
enum Option { kFactor, kInvertFactor };

constexpr matrix::Needs needs_of(Option option, int32_t n) {
  return {option == kFactor ? n + 1 : n * n};
}

}  // namespace omf::cholesky
