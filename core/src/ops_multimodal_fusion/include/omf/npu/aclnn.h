// The path by which plugins with hand-written kernels include this.
#pragma once

#include "omf/compat/aclnn.h"
