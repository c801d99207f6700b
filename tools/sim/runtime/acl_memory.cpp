// libascendcl: allocation and copies.
#include <acl/acl.h>

#include <cstring>

#include "devices.h"
#include "errors.h"
#include "memory.h"
#include "streams.h"

using namespace omf_sim;

namespace {

char* bytes_at(const void* address, size_t size) {
  return is_device_address(address) ? backing_of(address, size)
                                    : static_cast<char*>(const_cast<void*>(address));
}

void check_copy(void* to, size_t capacity, const void* from, size_t size, aclrtMemcpyKind kind) {
  require(to && from, "a required pointer is null");
  require(size <= capacity, "the count is larger than the destination");
  if (kind != ACL_MEMCPY_DEFAULT) {
    const bool upload =
        kind == ACL_MEMCPY_HOST_TO_DEVICE || kind == ACL_MEMCPY_HOST_TO_BUF_TO_DEVICE;
    const bool from_host = upload || kind == ACL_MEMCPY_HOST_TO_HOST;
    const bool to_host = kind == ACL_MEMCPY_DEVICE_TO_HOST || kind == ACL_MEMCPY_HOST_TO_HOST;
    require(is_device_address(from) != from_host && is_device_address(to) != to_host,
            "the kind of copy does not match where the two addresses are");
  }
  bytes_at(to, size);
  bytes_at(from, size);
}

void copy(void* to, const void* from, size_t size) {
  std::memmove(bytes_at(to, size), bytes_at(from, size), size);
}

bool is_pageable(const void* address) { return !is_device_address(address) && !is_pinned(address); }

}  // namespace

aclError aclrtMalloc(void** address, size_t size, aclrtMemMallocPolicy) {
  return guarded(__func__, [&] { deref(address) = allocate(current_device(), size); });
}

aclError aclrtMallocAlign32(void** address, size_t size, aclrtMemMallocPolicy policy) {
  return aclrtMalloc(address, size, policy);
}

// Does not wait: queued work that still needs the block will fault.
aclError aclrtFree(void* address) {
  return guarded(__func__, [&] {
    const auto lock = lock_devices();
    keep_fault_for_next_wait();
    release(address);
  });
}

aclError aclrtMallocHost(void** address, size_t size) {
  return guarded(__func__, [&] { deref(address) = allocate_pinned(size); });
}

aclError aclrtMallocHostWithCfg(void** address, uint64_t size, aclrtMallocConfig*) {
  return aclrtMallocHost(address, size);
}

aclError aclrtFreeHost(void* address) {
  return guarded(__func__, [&] {
    const auto lock = lock_devices();
    release_pinned(address);
  });
}

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return guarded(__func__, [&] {
    deref(total) = kDeviceMemoryBytes;
    deref(free) = kDeviceMemoryBytes - bytes_in_use(current_device());
  });
}

aclError aclrtPointerGetAttributes(const void* address, aclrtPtrAttributes* attributes) {
  return guarded(__func__, [&] {
    const auto block = find_allocation(address);
    deref(attributes) = {};
    attributes->location.id = block ? block->device : 0;
    attributes->location.type = block                ? ACL_MEM_LOCATION_TYPE_DEVICE
                                : is_pinned(address) ? ACL_MEM_LOCATION_TYPE_HOST
                                                     : ACL_MEM_LOCATION_TYPE_UNREGISTERED;
  });
}

// Blocks the host, but is not ordered after any stream.
aclError aclrtMemcpy(void* to, size_t capacity, const void* from, size_t size,
                     aclrtMemcpyKind kind) {
  return guarded(__func__, [&] {
    // torch_npu's blocking copy waits, copies, and raises with a message only if the copy failed.
    rethrow_unread_fault();
    if (size == 0) return;
    const auto lock = lock_devices();
    check_copy(to, capacity, from, size, kind);
    count_host_wait();
    copy(to, from, size);
  });
}

aclError aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t size,
                          aclrtMemcpyKind kind, aclrtStream stream) {
  return guarded(__func__, [&] {
    if (size == 0) return;
    check_copy(to, capacity, from, size, kind);
    const bool blocks = is_pageable(to) || is_pageable(from);
    enqueue(stream, [=](int) {
      require(blocks || !(is_pageable(to) || is_pageable(from)),
              "aclrtMemcpyAsync: the host block was freed before the copy ran");
      copy(to, from, size);
    });
    if (blocks) wait_for_stream(stream);  // only pinned memory can be copied in the background
  });
}

aclError aclrtMemcpyAsyncWithCondition(void* to, size_t capacity, const void* from, size_t size,
                                       aclrtMemcpyKind kind, aclrtStream stream) {
  return aclrtMemcpyAsync(to, capacity, from, size, kind, stream);
}

aclError aclrtMemset(void* address, size_t capacity, int32_t value, size_t size) {
  return guarded(__func__, [&] {
    const auto lock = lock_devices();
    require(address && size <= capacity, "the destination is null or smaller than the count");
    count_host_wait();
    std::memset(bytes_at(address, size), value, size);
  });
}

aclError aclrtMemsetAsync(void* address, size_t capacity, int32_t value, size_t size,
                          aclrtStream stream) {
  return guarded(__func__, [&] {
    require(size <= capacity, "the count is larger than the destination");
    backing_of(address, size);
    enqueue(stream, [=](int) { std::memset(backing_of(address, size), value, size); });
  });
}
