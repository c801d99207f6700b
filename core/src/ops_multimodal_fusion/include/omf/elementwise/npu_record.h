// Host side: what a declared kernel does with given scalars. npu_formulas.cpp defines it.
#pragma once

#include "omf/elementwise/signature.h"
#include "omf/trace/recorder.h"

namespace omf::engine {

trace::Recording record(int kernel, bool on_integers, const Scalar* scalars, int checks);

}  // namespace omf::engine
