// Stands in for CANN's aclnn/aclnn_base.h.
#pragma once

#include "aclnn/acl_meta.h"

extern "C" {
aclnnStatus aclnnInit(const char* config_path);
aclnnStatus aclnnFinalize();
}
