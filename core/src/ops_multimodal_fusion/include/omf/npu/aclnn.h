// Only forwards: plugins with hand-written kernels include this path.
#pragma once

#include "omf/compat/aclnn.h"
