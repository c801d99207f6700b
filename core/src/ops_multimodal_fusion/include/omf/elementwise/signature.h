// What binding/kernels.toml declares of one kernel, as plain data.
#pragma once

#include <cstdint>

#include "omf/element.h"

namespace omf::engine {

constexpr int kMaxInputs = 4;
// After the inputs may come a factor, by which the result is multiplied: the incoming gradient.
constexpr int kMaxOperands = kMaxInputs + 1;
constexpr int kMaxScalars = 4;

// Integer lanes read `integer` even for a float parameter, because a double cannot hold every
// int64.
struct Scalar {
  int64_t integer;
  double real;
};

struct Parameter {
  const char* name;
  bool is_integer;
  double min, max;
};

struct Signature {
  const char* name;
  int inputs;
  bool takes_factor;
  bool takes_integers;
  int64_t grain;  // the fewest elements that are worth a CPU thread
  int scalars;
  Parameter parameters[kMaxScalars];
};

template <class... Kernels>
struct KernelList {};

}  // namespace omf::engine
