// The values that vector calls produce, over plain arrays and with no checks.
#pragma once

#include "omf_sim/model.h"

#if defined(__x86_64__) && __GNUC__ >= 12
#define OMF_SIM_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default"), gnu::flatten]]
#else
#define OMF_SIM_VECTORISED
#endif

namespace omf_sim {

struct Numerics {
  int arch;
  bool perturbs, saturates;
};

// `dst` may be a source, but may not overlap one otherwise. A null `src1` stands for the scalar.
void compute(const Instruction& instruction, Numerics numerics, void* dst, const void* src0,
             const void* src1, int64_t count);
void compare_lanes(Type type, Relation relation, int arch, uint8_t* dst, const void* src0,
                   const void* src1, uint32_t scalar, int64_t count);
void select_lanes(int width, void* dst, const uint8_t* mask, const void* src0, const void* src1,
                  uint32_t scalar, int64_t count);
// Combines neighbours, then neighbouring results, and so on, into values[0].
void reduce_tree(Op op, Type type, Numerics numerics, void* values, int64_t count);
void fill(void* dst, int width, uint32_t bits, int64_t count);

}  // namespace omf_sim
