#pragma once

#include <aclnn/aclnn_base.h>

#include <vector>

struct aclTensor {
  std::vector<int64_t> shape, strides, storage_shape;
  int64_t offset;
  aclDataType type;
  aclFormat format;
  void* storage;
};

namespace omf_sim {

constexpr aclnnStatus kNullParameter = 161001;
constexpr aclnnStatus kInvalidParameter = 161002;

inline bool is_nz(int format) {
  return format == ACL_FORMAT_FRACTAL_NZ || format == ACL_FORMAT_FRACTAL_NZ_C0_16;
}

}  // namespace omf_sim
