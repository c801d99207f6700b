#pragma once

#include "omf_sim/runtime.h"

namespace omf_sim {

constexpr int kPhysicalDevices = 8;

inline size_t l2_bytes() { return (chip().arch == 2201 ? 192 : 128) << 20; }

// Devices are numbered from 0 among those that ASCEND_RT_VISIBLE_DEVICES leaves.
int device_count();
int checked_device(int device);

// Each thread has its own current device, and none at first.
bool has_current_device();
int current_device();
void set_current_device(int device);
void leave_device(int device);

}  // namespace omf_sim
