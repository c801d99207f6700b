// libopapi: the operators behind torch_npu's copy_, to and contiguous.
#include <memory>

#include "elements.h"
#include "errors.h"
#include "memory.h"
#include "tensor.h"

using namespace omf_sim;

namespace {

// `from` is already broadcast to the shape of `to`.
struct Copy {
  aclTensor to, from;
};

using Plan = std::vector<Copy>;  // what an aclOpExecutor points to

struct Cursor {
  char* bytes;
  const ElementType* type;
  const int64_t* strides;
  Cursor row(int64_t index) const {
    return {bytes + index * *strides * static_cast<int64_t>(type->size), type, strides + 1};
  }
};

// Checks that every element of a non-empty view lies in one block.
Cursor first_element(const aclTensor& tensor) {
  const ElementType* type = element_type(tensor.type);
  const int64_t size = type->size;
  int64_t low = 0, high = 0;
  for (size_t d = 0; d < tensor.shape.size(); ++d) {
    (tensor.strides[d] < 0 ? low : high) += (tensor.shape[d] - 1) * tensor.strides[d];
  }
  const char* lowest = static_cast<char*>(tensor.storage) + (tensor.offset + low) * size;
  return {backing_of(lowest, (high - low + 1) * size) - low * size, type, tensor.strides.data()};
}

void copy_elements(const Cursor& to, const Cursor& from, const int64_t* shape, size_t rank) {
  const bool same_type = to.type == from.type;
  if (rank == 0 && !same_type) {
    to.type->store(to.bytes, from.type->load(from.bytes));
  } else if (rank == 0 || (rank == 1 && same_type && *to.strides == 1 && *from.strides == 1)) {
    std::memmove(to.bytes, from.bytes, (rank ? *shape : 1) * to.type->size);
  } else {
    for (int64_t i = 0; i < *shape; ++i) copy_elements(to.row(i), from.row(i), shape + 1, rank - 1);
  }
}

aclTensor broadcast(aclTensor tensor, const std::vector<int64_t>& shape) {
  while (tensor.shape.size() > shape.size() && tensor.shape.front() == 1) {
    tensor.shape.erase(tensor.shape.begin());
    tensor.strides.erase(tensor.strides.begin());
  }
  bool fits = tensor.shape.size() <= shape.size();
  if (fits) {
    tensor.strides.insert(tensor.strides.begin(), shape.size() - tensor.shape.size(), 0);
    tensor.shape.insert(tensor.shape.begin(), shape.size() - tensor.shape.size(), 1);
  }
  for (size_t d = 0; fits && d < shape.size(); ++d) {
    fits = tensor.shape[d] == 1 || tensor.shape[d] == shape[d];
    if (tensor.shape[d] == 1) tensor.strides[d] = 0;
  }
  if (!fits) throw Error(kInvalidParameter, "the source does not broadcast to the destination");
  tensor.shape = shape;
  return tensor;
}

const aclTensor& checked(const aclTensor* tensor) {
  if (!tensor) throw Error(kNullParameter, "a tensor is null");
  if (is_nz(tensor->format)) throw Error(kInvalidParameter, "the simulator does not copy NZ");
  if (element_type(tensor->type)) return *tensor;
  throw Error(kInvalidParameter, "the simulator lacks aclDataType " + std::to_string(tensor->type));
}

// The real (0) or imaginary (1) part of a complex tensor.
aclTensor part_of(aclTensor tensor, int part) {
  if (tensor.type != ACL_COMPLEX64 && tensor.type != ACL_COMPLEX128) {
    throw Error(kInvalidParameter, "out must be complex");
  }
  tensor.type = tensor.type == ACL_COMPLEX64 ? ACL_FLOAT : ACL_DOUBLE;
  tensor.offset = 2 * tensor.offset + part;
  for (int64_t& stride : tensor.strides) stride *= 2;
  return tensor;
}

void hand_out(Plan plan, uint64_t* workspace_size, aclOpExecutor** executor) {
  if (!workspace_size || !executor) throw Error(kNullParameter, "a required pointer is null");
  for (Copy& copy : plan) copy.from = broadcast(copy.from, copy.to.shape);
  *workspace_size = 0;
  *executor = reinterpret_cast<aclOpExecutor*>(new Plan(std::move(plan)));
}

aclnnStatus launch(const char* call, aclOpExecutor* executor, aclrtStream stream) {
  return guarded(call, [&] {
    if (!executor) throw Error(kNullParameter, "the executor is null");
    const std::shared_ptr<Plan> plan(reinterpret_cast<Plan*>(executor));
    const auto& shape = plan->front().to.shape;
    if (std::count(shape.begin(), shape.end(), 0)) return;
    enqueue(stream, [call, plan](int) {
      try {
        for (const auto& [to, from] : *plan) {
          copy_elements(first_element(to), first_element(from), to.shape.data(), to.shape.size());
        }
      } catch (const Error& error) {
        throw Error(error.code, std::string(call) + ": " + error.what());
      }
    });
  });
}

}  // namespace

extern "C" {

aclnnStatus aclnnInplaceCopyGetWorkspaceSize(aclTensor* to, const aclTensor* from,
                                             uint64_t* workspace_size, aclOpExecutor** executor) {
  return guarded(__func__,
                 [&] { hand_out({{checked(to), checked(from)}}, workspace_size, executor); });
}

aclnnStatus aclnnInplaceCopy(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return launch(__func__, executor, stream);
}

aclnnStatus aclnnCastGetWorkspaceSize(const aclTensor* from, aclDataType type, aclTensor* to,
                                      uint64_t* workspace_size, aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    if (checked(to).type != type || to->shape != checked(from).shape) {
      throw Error(kInvalidParameter, "out must have the given type and the input's shape");
    }
    hand_out({{*to, *from}}, workspace_size, executor);
  });
}

aclnnStatus aclnnCast(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return launch(__func__, executor, stream);
}

// torch_npu copies a conjugate view with this.
aclnnStatus aclnnComplexGetWorkspaceSize(const aclTensor* real, const aclTensor* imaginary,
                                         aclTensor* to, uint64_t* workspace_size,
                                         aclOpExecutor** executor) {
  return guarded(__func__, [&] {
    hand_out({{part_of(checked(to), 0), checked(real)}, {part_of(*to, 1), checked(imaginary)}},
             workspace_size, executor);
  });
}

aclnnStatus aclnnComplex(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
  return launch(__func__, executor, stream);
}

}  // extern "C"
