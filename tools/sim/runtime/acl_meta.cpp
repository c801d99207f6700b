// libnnopbase: tensor descriptors.
#include <algorithm>

#include "errors.h"
#include "tensor.h"

using namespace omf_sim;

namespace {

aclnnStatus null_parameter(const char* call) {
  return fail(call, kNullParameter, "a required pointer is null");
}

template <class T>
aclnnStatus get(const char* call, const aclTensor* tensor, T aclTensor::* field, T* value) {
  if (!tensor || !value) return null_parameter(call);
  *value = tensor->*field;
  return OK;
}

aclnnStatus get_array(const char* call, const aclTensor* tensor,
                      std::vector<int64_t> aclTensor::* field, int64_t** values, uint64_t* count) {
  if (!tensor || !values || !count) return null_parameter(call);
  const auto& source = tensor->*field;
  *count = source.size();
  *values = new int64_t[source.size()];
  std::copy(source.begin(), source.end(), *values);
  return OK;
}

}  // namespace

// There is nothing to set up.
aclnnStatus aclnnInit(const char*) { return OK; }
aclnnStatus aclnnFinalize() { return OK; }

aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_shape, uint64_t storage_rank, void* storage) {
  if ((rank && !shape) || (storage_rank && !storage_shape)) {
    null_parameter(__func__);
    return nullptr;
  }
  std::vector<int64_t> steps(rank, 1);
  if (strides) {
    steps.assign(strides, strides + rank);
  } else {
    for (uint64_t d = rank; d > 1; --d) steps[d - 2] = steps[d - 1] * shape[d - 1];
  }
  return new aclTensor{{shape, shape + rank},
                       steps,
                       {storage_shape, storage_shape + storage_rank},
                       offset,
                       type,
                       format,
                       storage};
}

aclnnStatus aclDestroyTensor(const aclTensor* tensor) {
  delete tensor;
  return OK;
}

aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank) {
  return get_array(__func__, tensor, &aclTensor::shape, shape, rank);
}

aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank) {
  return get_array(__func__, tensor, &aclTensor::storage_shape, shape, rank);
}

aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank) {
  return get_array(__func__, tensor, &aclTensor::strides, strides, rank);
}

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset) {
  return get(__func__, tensor, &aclTensor::offset, offset);
}

aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format) {
  return get(__func__, tensor, &aclTensor::format, format);
}

aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type) {
  return get(__func__, tensor, &aclTensor::type, type);
}

aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** storage) {
  return get(__func__, tensor, &aclTensor::storage, storage);
}

aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* storage) {
  if (!tensor) return null_parameter(__func__);
  tensor->storage = storage;
  return OK;
}
