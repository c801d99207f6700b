// The 950's register API. dav-2201 has none, so none of it is declared there.
#pragma once

#if __NPU_ARCH__ == 3510
#include "omf_sim/reg/arithmetic.h"
#include "omf_sim/reg/former_names.h"
#include "omf_sim/reg/lanes.h"
#include "omf_sim/reg/masks.h"
#include "omf_sim/reg/memory.h"
#endif
