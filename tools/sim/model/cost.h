// Cycle estimates, from the vendor's published throughput tables and its cost model of the 910B.
#pragma once

#include <cstdint>

namespace omf_sim {

enum class Cost {
  kTwoTensor,
  kThreeTensor,
  kOneTensor,
  kDiv,
  kFunction,
  kSelect,
  kGather,
  kReduce
};

// No figure is published; this is the start-up of the cheapest vector call.
constexpr double kScalarAccessCycles = 24;

double vector_cycles(int arch, Cost cost, int64_t repeats, bool two_tensor_count_form);
double copy_in_cycles(int64_t bytes);
double copy_out_cycles(int64_t bytes);
// The least time in which device memory can move `bytes` for all cores together.
double memory_floor_cycles(int arch, int64_t bytes);

}  // namespace omf_sim
