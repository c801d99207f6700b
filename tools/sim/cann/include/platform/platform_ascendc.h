// CANN's compiler finds the header under this name too.
#pragma once

#include "tiling/platform/platform_ascendc.h"
