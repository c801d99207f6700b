// Limits on the cores that a device's or a stream's work may take.
#pragma once

#include <cstdint>
#include <optional>

namespace omf_sim {

enum CoreKind { kCubeCores, kVectorCores };  // as in aclrtDevResLimitType

uint32_t cores_on_chip(CoreKind kind);

// A stream's own limit, even a higher one, comes before its device's.
std::optional<uint32_t> core_limit(void* stream, CoreKind kind);
uint32_t cores_for_stream(void* stream, CoreKind kind);
uint32_t cores_for_device(int device, CoreKind kind);
// By the stream whose limits this thread has asked to use, if it has one, or else by its device.
uint32_t cores_for_thread(CoreKind kind);

void limit_stream(void* stream, CoreKind kind, std::optional<uint32_t> cores);
void limit_device(int device, CoreKind kind, std::optional<uint32_t> cores);
void use_limits_of(void* stream);
void stop_using_limits_of(void* stream);

}  // namespace omf_sim
