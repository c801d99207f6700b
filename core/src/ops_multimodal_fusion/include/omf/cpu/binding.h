// The path by which plugins with hand-written kernels include this.
#pragma once

#include "omf/compat/cpu_binding.h"
