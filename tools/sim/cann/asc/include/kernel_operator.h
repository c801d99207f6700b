// The simulator's Ascend C: a subset of the vendor's API, with the vendor's signatures.
// Whatever is missing here is either missing on the chip or not modelled, and does not compile.
#pragma once

#include "omf_sim/builtins.h"
#include "omf_sim/copy.h"
#include "omf_sim/elementwise.h"
#include "omf_sim/pipe.h"
#include "omf_sim/tensor.h"
#include "omf_sim/vector.h"
