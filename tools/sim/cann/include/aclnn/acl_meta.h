// The part of CANN's aclnn/acl_meta.h that the simulator's libnnopbase implements.
#pragma once

#include <acl/acl_base.h>

#include <cstdint>
#include <cstdlib>

extern "C" {

// The guard is shared with other headers that declare these types.
#ifndef ACLNN_META
#define ACLNN_META
typedef struct aclOpExecutor aclOpExecutor;
typedef struct aclTensor aclTensor;
typedef struct aclScalar aclScalar;
typedef struct aclIntArray aclIntArray;
typedef struct aclFloatArray aclFloatArray;
typedef struct aclBoolArray aclBoolArray;
typedef struct aclTensorList aclTensorList;
typedef struct aclScalarList aclScalarList;
typedef int32_t aclnnStatus;
constexpr aclnnStatus OK = 0;
#endif

// `storage` is where the storage starts. Strides and offset count elements.
aclTensor* aclCreateTensor(const int64_t* shape, uint64_t rank, aclDataType type,
                           const int64_t* strides, int64_t offset, aclFormat format,
                           const int64_t* storage_shape, uint64_t storage_rank, void* storage);
aclnnStatus aclDestroyTensor(const aclTensor* tensor);

// The caller frees these three arrays with delete[].
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank);
aclnnStatus aclGetStorageShape(const aclTensor* tensor, int64_t** shape, uint64_t* rank);
aclnnStatus aclGetViewStrides(const aclTensor* tensor, int64_t** strides, uint64_t* rank);

aclnnStatus aclGetViewOffset(const aclTensor* tensor, int64_t* offset);
aclnnStatus aclGetFormat(const aclTensor* tensor, aclFormat* format);
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* type);
aclnnStatus aclGetRawTensorAddr(const aclTensor* tensor, void** storage);
aclnnStatus aclSetRawTensorAddr(aclTensor* tensor, void* storage);

}  // extern "C"
