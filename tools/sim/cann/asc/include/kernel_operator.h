// The simulator's Ascend C: a subset of the vendor's API, with the vendor's signatures.
// Whatever is missing here is either missing on the chip or not modelled, and does not compile.
#pragma once

#include "omf_sim/builtins.h"
#include "omf_sim/cast.h"
#include "omf_sim/control.h"
#include "omf_sim/copy.h"
#include "omf_sim/debug.h"
#include "omf_sim/elementwise.h"
#include "omf_sim/movement.h"
#include "omf_sim/pipe.h"
#include "omf_sim/reduction.h"
#include "omf_sim/reg.h"
#include "omf_sim/selection.h"
#include "omf_sim/tensor.h"
#include "omf_sim/utility.h"
