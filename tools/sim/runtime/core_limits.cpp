#include "core_limits.h"

#include <acl/acl_base.h>

#include <map>
#include <utility>

#include "devices.h"
#include "errors.h"
#include "streams.h"

namespace omf_sim {
namespace {

// By the id of a stream, which is never reused, or of a device. Never destroyed, as streams are
// not.
using Limits = std::map<std::pair<int, CoreKind>, std::optional<uint32_t>>;
Limits& of_streams = *new Limits;
Limits& of_devices = *new Limits;
thread_local int used_stream = -1;

void set(Limits& limits, int id, CoreKind kind, std::optional<uint32_t> cores) {
  if (cores > cores_on_chip(kind)) {
    throw Error(ACL_ERROR_RT_PARAM_INVALID, "a limit must be at most the chip's " +
                                                std::to_string(cores_on_chip(kind)) +
                                                " cores; got " + std::to_string(*cores));
  }
  const auto lock = lock_devices();
  limits[{id, kind}] = cores;
}

std::optional<uint32_t> first_limit(int stream, int device, CoreKind kind) {
  const auto lock = lock_devices();
  const auto own = of_streams[{stream, kind}];
  return own ? own : of_devices[{device, kind}];
}

}  // namespace

uint32_t cores_on_chip(CoreKind kind) { return chip().vector_cores / (kind == kCubeCores ? 2 : 1); }

std::optional<uint32_t> core_limit(void* stream, CoreKind kind) {
  return first_limit(stream_id(stream), stream_device(stream), kind);
}

uint32_t cores_for_stream(void* stream, CoreKind kind) {
  return core_limit(stream, kind).value_or(cores_on_chip(kind));
}

uint32_t cores_for_device(int device, CoreKind kind) {
  return first_limit(-1, checked_device(device), kind).value_or(cores_on_chip(kind));
}

uint32_t cores_for_thread(CoreKind kind) {
  return first_limit(used_stream, current_device(), kind).value_or(cores_on_chip(kind));
}

void limit_stream(void* stream, CoreKind kind, std::optional<uint32_t> cores) {
  set(of_streams, stream_id(stream), kind, cores);
}

void limit_device(int device, CoreKind kind, std::optional<uint32_t> cores) {
  set(of_devices, checked_device(device), kind, cores);
}

void use_limits_of(void* stream) { used_stream = stream_id(stream); }

void stop_using_limits_of(void* stream) {
  if (used_stream == stream_id(stream)) used_stream = -1;
}

}  // namespace omf_sim
