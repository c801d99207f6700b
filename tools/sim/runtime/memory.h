#pragma once

#include "omf_sim/runtime.h"

namespace omf_sim {

// Less than a real card has, because the host holds all of it.
constexpr size_t kDeviceMemoryBytes = size_t{16} << 30;

void* allocate(int device, size_t size);
void release(void* address);
size_t bytes_in_use(int device);

// True for freed blocks and the gaps between blocks too.
bool is_device_address(const void* address);

// Where `size` bytes at a device address really are. Throws unless one live block holds them.
char* backing_of(const void* address, size_t size);

void* allocate_pinned(size_t size);
void release_pinned(void* address);
bool is_pinned(const void* address);

}  // namespace omf_sim
