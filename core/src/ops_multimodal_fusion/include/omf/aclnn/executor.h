// The two phases of the aclnn C API for an elementwise kernel. They need neither torch nor Python.
#pragma once

#include "omf/aclnn/view.h"
#include "omf/elementwise/npu_plan.h"
#include "omf/npu/chip.h"
#include "omf/npu/copy_tiling.h"

namespace omf::engine {

// The libraries are found late, because that needs a device, and checking arguments does not.
struct AclnnKernel {
  const char* name;  // in messages
  Signature signature;
  const NpuKernel& (*kernel)();
  OmfCopy* (*copy)();
};

// `Plugin` has the kName of the kernel library.
template <class Plugin, int kIndex>
const NpuKernel& declared_kernel() {
  static auto* const find = npu::find_launcher<FindNpuKernel>(Plugin::kName, "omf_kernel");
  return *find(kIndex);
}

template <class Plugin>
OmfCopy* copy_of() {
  static OmfCopy* const copy = npu::find_launcher<OmfCopy>(Plugin::kName, "omf_copy");
  return copy;
}

// What phase one hands to phase two. It is ours, so the vendor's executor functions cannot take it.
class AclnnExecutor {
 public:
  AclnnExecutor(const AclnnKernel& api, std::span<const aclTensor* const> inputs,
                std::span<const Scalar> scalars, const aclTensor* out)
      : api_(api), out_(out) {
    using namespace aclnn;
    std::ranges::copy(scalars, call_.scalars);
    check_scalars(api.signature, call_.scalars);
    for (const aclTensor* input : inputs) inputs_.emplace_back(input);
    std::vector<Shape> shapes;
    for (const View& input : inputs_) {
      require(input.type == out_.type, kInvalid, "the output's type must be the input's");
      shapes.push_back(input.sizes);
    }
    check_output_shape(out_.sizes, broadcast(shapes));
    if (out_.count == 0) return;
    require(std::ranges::count(out_.strides, 0) == 0, kInvalid,
            "the output must not be expanded, got strides " + text_of(out_.strides));

    call_.job.type = out_.type;
    call_.count = out_.count;
    for (View& input : inputs_) add_input(input);
    int32_t index = 0;
    require(aclrtGetDevice(&index) == ACL_SUCCESS, kRuntime, "call aclrtSetDevice first");
    device_ = npu::device_for_thread();
    plan(api.kernel(), call_, device_);  // what cannot run is refused in this phase
  }

  // Each strided or broadcast input is staged in the workspace. The kernel may work in place, so a
  // strided output shares the first stage.
  uint64_t workspace_bytes() const {
    const uint64_t stages = std::max<uint64_t>(staged_.size(), !out_.is_packed());
    return stages == 0 ? 0 : (stages - 1) * stage_step() + stage_bytes();
  }

  void run(char* workspace, aclrtStream stream) {
    if (out_.count == 0) return;
    device_.cores = std::min(device_.cores, npu::device_for_stream(stream).cores);
    plan(api_.kernel(), call_, device_);
    const auto copy = [&](void* from, const auto& from_strides, void* to, const auto& to_strides) {
      const auto moves =
          npu::plan_copy(out_.sizes, from_strides, to_strides, size_of(out_.type), device_.cores);
      launch([&] { api_.copy()(moves, from, to, stream); });
    };
    for (size_t stage = 0; stage < staged_.size(); ++stage) {
      const int i = staged_[stage];
      call_.operands[i] = workspace + stage * stage_step();
      copy(inputs_[i].data, inputs_[i].strides, call_.operands[i], out_.packed);
    }
    call_.out = out_.is_packed() ? out_.data : workspace;
    launch([&] { call_.program->launch(call_, stream); });
    if (!out_.is_packed()) copy(workspace, out_.packed, out_.data, out_.strides);
  }

 private:
  template <class Function>
  static void launch(const Function& function) {
    if (const aclError status = npu::status_of_launch(function)) {
      throw std::runtime_error("the launch failed: ACL error " + std::to_string(status));
    }
  }

  uint64_t stage_bytes() const { return out_.count * size_of(out_.type); }
  uint64_t stage_step() const { return (stage_bytes() + 511) / 512 * 512; }

  // Leaves `input` with the strides of its broadcast to the output's shape.
  void add_input(aclnn::View& input) {
    const int i = call_.job.sources.count++;
    call_.operands[i] = input.data;
    if (out_.count > 1 && has_one_element_in_memory(input.sizes, input.strides)) {
      call_.job.sources.kinds[i] = Source::kOneElement;
      return;
    }
    std::vector<int64_t> strides = out_.packed;
    for (size_t d = 0; d < strides.size(); ++d) {
      if (out_.sizes[d] == 1) continue;
      strides[d] = broadcast_stride(input.sizes, input.strides, d, strides.size());
    }
    input.strides = strides;
    if (strides != out_.packed) staged_.push_back(i);
  }

  AclnnKernel api_;
  aclnn::View out_;
  std::vector<aclnn::View> inputs_;
  std::vector<int> staged_;
  NpuCall call_{};
  npu::Device device_{};
};

inline aclnnStatus prepare_aclnn(const AclnnKernel& api,
                                 std::initializer_list<const aclTensor*> inputs,
                                 std::initializer_list<Scalar> scalars, const aclTensor* out,
                                 uint64_t* workspace_bytes, aclOpExecutor** executor) {
  using namespace aclnn;
  return guarded(api.name, [&] {
    require(std::ranges::count(inputs, nullptr) == 0 && out && workspace_bytes && executor, kNull,
            "an argument is null");
    auto call = std::make_unique<AclnnExecutor>(api, inputs, scalars, out);
    *workspace_bytes = call->workspace_bytes();
    *executor = reinterpret_cast<aclOpExecutor*>(call.release());
  });
}

// It frees the executor whether or not it succeeds.
inline aclnnStatus execute_aclnn(const char* name, void* workspace, uint64_t workspace_bytes,
                                 aclOpExecutor* executor, aclrtStream stream) {
  using namespace aclnn;
  return guarded(name, [&] {
    require(executor != nullptr, kNull, "the executor is null");
    const std::unique_ptr<AclnnExecutor> call(reinterpret_cast<AclnnExecutor*>(executor));
    const uint64_t needed = call->workspace_bytes();
    require(workspace || needed == 0, kNull, "the workspace is null");
    require(workspace_bytes >= needed, kInvalid,
            "needs " + std::to_string(needed) + " bytes of workspace, got " +
                std::to_string(workspace_bytes));
    call->run(static_cast<char*>(workspace), stream);
  });
}

}  // namespace omf::engine
