// The rules that `omf-sim --warn` can turn into warnings. The command reads their names here.
#pragma once

#define OMF_SIM_RULES(RULE)                  \
  RULE(kAutoSync, "auto-sync")               \
  RULE(kBufferSize, "buffer-size")           \
  RULE(kCompareCount, "compare-count")       \
  RULE(kControlRegister, "control-register") \
  RULE(kDeclaredSize, "declared-size")       \
  RULE(kLoopCounter, "loop-counter")         \
  RULE(kMemoryBarrier, "local-mem-bar")      \
  RULE(kOrder, "order")                      \
  RULE(kOverlap, "overlap")                  \
  RULE(kPoison, "poison")                    \
  RULE(kQueueUse, "queue-use")               \
  RULE(kRace, "race")                        \
  RULE(kRelease, "release")                  \
  RULE(kScalarCache, "scalar-cache")         \
  RULE(kScalarStore, "scalar-store")         \
  RULE(kSpillSize, "spill-size")             \
  RULE(kTensorBounds, "tensor-bounds")       \
  RULE(kZeroCount, "zero-count")
