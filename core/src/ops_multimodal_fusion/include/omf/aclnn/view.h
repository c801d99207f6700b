// The aclnn API's return codes, and how it reads and checks a tensor.
#pragma once

#include <aclnn/acl_meta.h>

#include <cstdio>
#include <memory>

#include "omf/npu/launch.h"
#include "omf/shapes.h"

namespace omf::aclnn {

enum Status : aclnnStatus { kOk = 0, kNull = 161001, kInvalid = 161002, kRuntime = 361001 };

struct Refusal {
  Status status;
  std::string reason;
};

inline void require(bool condition, Status status, const std::string& reason) {
  if (!condition) throw Refusal{status, reason};
}

// No exception may cross a C interface: each becomes a return code and a line on stderr.
template <class Body>
aclnnStatus guarded(const char* name, Body body) {
  Refusal refusal{kOk, ""};
  try {
    body();
    return kOk;
  } catch (const Refusal& thrown) {
    refusal = thrown;
  } catch (const engine::Invalid& error) {
    refusal = {kInvalid, error.what()};
  } catch (const std::exception& error) {
    refusal = {kRuntime, error.what()};
  }
  std::fprintf(stderr, "%s: %s (aclnn status %d)\n", name, refusal.reason.c_str(), refusal.status);
  return refusal.status;
}

// All that an aclTensor says, copied, so that the caller may destroy it between the phases.
struct View {
  explicit View(const aclTensor* tensor)
      : sizes(read(aclGetViewShape, tensor)), strides(read(aclGetViewStrides, tensor)) {
    aclDataType acl_type = ACL_DT_UNDEFINED;
    aclFormat format = ACL_FORMAT_UNDEFINED;
    int64_t offset = 0;
    void* base = nullptr;
    require(aclGetDataType(tensor, &acl_type) == 0 && aclGetFormat(tensor, &format) == 0 &&
                aclGetViewOffset(tensor, &offset) == 0 && aclGetRawTensorAddr(tensor, &base) == 0,
            kInvalid, "cannot read a tensor");
    require(
        acl_type == ACL_FLOAT || acl_type == ACL_FLOAT16 || acl_type == ACL_BF16, kInvalid,
        "takes ACL_FLOAT, ACL_FLOAT16 or ACL_BF16, got aclDataType " + std::to_string(acl_type));
    require(format == ACL_FORMAT_ND || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NHWC ||
                format == ACL_FORMAT_NCDHW || format == ACL_FORMAT_NDHWC ||
                format == ACL_FORMAT_NCL,
            kInvalid, "takes unblocked formats, got aclFormat " + std::to_string(format));
    require(sizes.size() <= npu::kMaxDimensions, kInvalid,
            "takes at most 8 dimensions, got " + std::to_string(sizes.size()));
    type = acl_type == ACL_FLOAT     ? Element::kFloat32
           : acl_type == ACL_FLOAT16 ? Element::kFloat16
                                     : Element::kBFloat16;

    packed.resize(sizes.size());
    for (size_t d = sizes.size(); d-- > 0;) {
      packed[d] = count;
      require(sizes[d] >= 0 && !__builtin_mul_overflow(count, sizes[d], &count), kInvalid,
              "takes a valid shape, got " + text(sizes));
    }
    if (strides.size() != sizes.size()) strides = packed;  // created without strides
    if (count == 0) return;
    int64_t last = offset;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (sizes[d] == 1) strides[d] = packed[d];
      require(strides[d] >= 0, kInvalid, "takes no negative strides, got " + text(strides));
      int64_t reach = 0;
      require(!__builtin_mul_overflow(sizes[d] - 1, strides[d], &reach) &&
                  !__builtin_add_overflow(last, reach, &last),
              kInvalid, "takes views that span under 2^63 elements, got strides " + text(strides));
    }
    const std::vector<int64_t> storage = read(aclGetStorageShape, tensor);
    int64_t stored = 1;
    for (const int64_t size : storage) stored *= size;
    require(offset >= 0 && (storage.empty() || last < stored), kInvalid,
            "a view reaches element " + std::to_string(last) + " of storage " + text(storage));
    require(base != nullptr, kNull, "a tensor's address is null");
    data = static_cast<char*>(base) + offset * size_of(type);
  }

  bool is_packed() const { return count == 0 || strides == packed; }

  static std::string text(const std::vector<int64_t>& values) { return engine::text_of(values); }

  template <class Getter>
  static std::vector<int64_t> read(Getter getter, const aclTensor* tensor) {
    int64_t* values = nullptr;
    uint64_t length = 0;
    require(getter(tensor, &values, &length) == 0, kInvalid, "cannot read a tensor");
    const std::unique_ptr<int64_t[]> owner(values);
    return {values, values + length};
  }

  std::vector<int64_t> sizes, strides, packed;
  Element type;
  int64_t count = 1;
  char* data = nullptr;
};

}  // namespace omf::aclnn
