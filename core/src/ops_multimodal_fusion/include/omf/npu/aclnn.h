// The two-phase aclnn C API for a function of one tensor. It needs neither torch nor Python.
#pragma once

#include <aclnn/acl_meta.h>

#include <cstdio>
#include <memory>

#include "omf/npu/copy_tiling.h"
#include "omf/npu/runtime.h"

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
      last += (sizes[d] - 1) * strides[d];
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

  static std::string text(const std::vector<int64_t>& values) {
    std::string joined;
    for (const int64_t value : values)
      joined += (joined.empty() ? "" : ", ") + std::to_string(value);
    return "(" + joined + ")";
  }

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

// What phase one hands to phase two. It is ours, so the vendor's executor functions cannot take it.
struct Executor {
  View x, out;
  int order;
  npu::Tiling tiling{};
  int cores = 0;

  // A strided side is staged in the workspace; the kernel may work in place, so both share it.
  uint64_t workspace_bytes() const {
    return x.is_packed() && out.is_packed() ? 0 : x.count * size_of(x.type);
  }
};

template <class Operator>
OmfCopy* copy_launcher() {
  static OmfCopy* const launcher = npu::find_launcher<OmfCopy>(Operator::kName, "omf_copy");
  return launcher;
}

// Phase one. `order` must lie from 0 to `max_order`.
template <class Operator>
aclnnStatus prepare(const aclTensor* x, const aclTensor* out, uint64_t* workspace_bytes,
                    aclOpExecutor** executor, int64_t order = 0, int64_t max_order = 0) {
  return guarded(Operator::kName, [&] {
    require(x && out && workspace_bytes && executor, kNull, "an argument is null");
    require(order >= 0 && order <= max_order, kInvalid,
            "takes orders 0 to " + std::to_string(max_order) + ", got " + std::to_string(order));
    auto call = std::make_unique<Executor>(Executor{View(x), View(out), static_cast<int>(order)});
    require(call->x.type == call->out.type, kInvalid, "the output's type must be the input's");
    require(call->x.sizes == call->out.sizes, kInvalid,
            "the output's shape must be " + View::text(call->x.sizes) + ", got " +
                View::text(call->out.sizes));
    if (call->x.count > 0) {
      require(std::ranges::count(call->out.strides, 0) == 0, kInvalid,
              "the output must not be expanded, got strides " + View::text(call->out.strides));
      int32_t index = 0;
      require(aclrtGetDevice(&index) == ACL_SUCCESS, kRuntime, "call aclrtSetDevice first");
      const npu::Device device = npu::query_device(index);
      call->tiling = npu::plan<Operator>(call->x.count, call->x.type, 1, call->order, device);
      call->cores = device.cores;
      npu::elementwise_launcher<Operator>();
    }
    *workspace_bytes = call->workspace_bytes();
    *executor = reinterpret_cast<aclOpExecutor*>(call.release());
  });
}

// Phase two, which frees the executor whether or not it succeeds.
template <class Operator>
aclnnStatus execute(void* workspace, uint64_t workspace_bytes, aclOpExecutor* executor,
                    aclrtStream stream) {
  return guarded(Operator::kName, [&] {
    require(executor != nullptr, kNull, "the executor is null");
    const std::unique_ptr<Executor> call(reinterpret_cast<Executor*>(executor));
    const View& x = call->x;
    const View& out = call->out;
    const uint64_t needed = call->workspace_bytes();
    require(workspace || needed == 0, kNull, "the workspace is null");
    require(workspace_bytes >= needed, kInvalid,
            "needs " + std::to_string(needed) + " bytes of workspace, got " +
                std::to_string(workspace_bytes));
    if (x.count == 0) return;

    const auto copy = [&](void* from, const auto& from_strides, void* to, const auto& to_strides) {
      const auto plan =
          npu::plan_copy(x.sizes, from_strides, to_strides, size_of(x.type), call->cores);
      copy_launcher<Operator>()(plan, from, to, stream);
    };
    if (!x.is_packed()) copy(x.data, x.strides, workspace, x.packed);
    npu::elementwise_launcher<Operator>()({x.type, call->order, x.is_packed() ? x.data : workspace,
                                           nullptr, out.is_packed() ? out.data : workspace,
                                           call->tiling, stream});
    if (!out.is_packed()) copy(workspace, out.packed, out.data, out.strides);
  });
}

}  // namespace omf::aclnn
