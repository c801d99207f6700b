// Stands in for CANN's tiling/tiling_api.h, without the tilings of its high-level calls.
#pragma once

#include "tiling/platform/platform_ascendc.h"
