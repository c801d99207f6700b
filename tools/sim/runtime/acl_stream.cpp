// libascendcl: streams and events.
#include <acl/acl.h>

#include "devices.h"
#include "errors.h"
#include "streams.h"

using namespace omf_sim;

aclError aclrtCreateStream(aclrtStream* stream) {
  return guarded(__func__, [&] { deref(stream) = create_stream(current_device()); });
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtDestroyStream(aclrtStream stream) {
  return guarded(__func__, [&] { destroy_stream(stream); });
}

aclError aclrtDestroyStreamForce(aclrtStream stream) { return aclrtDestroyStream(stream); }

// In either mode a fault is reported once and the stream carries on, so that tests can.
aclError aclrtSetStreamFailureMode(aclrtStream stream, uint64_t) {
  return guarded(__func__, [&] { stream_id(stream); });
}

aclError aclrtStreamGetId(aclrtStream stream, int32_t* id) {
  return guarded(__func__, [&] { deref(id) = stream_id(stream); });
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  return guarded(__func__, [&] { wait_for_stream(stream); });
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return aclrtSynchronizeStream(stream);
}

aclError aclrtSynchronizeDevice() {
  return guarded(__func__, [] { wait_for_device(current_device()); });
}

aclError aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  return guarded(__func__, [&] {
    deref(status) = poll_stream(stream) ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  });
}

aclError aclrtCreateEvent(aclrtEvent* event) {
  return guarded(__func__, [&] { deref(event) = create_event(); });
}

aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t) { return aclrtCreateEvent(event); }

aclError aclrtDestroyEvent(aclrtEvent event) {
  return guarded(__func__, [&] { destroy_event(event); });
}

aclError aclrtRecordEvent(aclrtEvent event, aclrtStream stream) {
  return guarded(__func__, [&] { record_event(event, stream); });
}

aclError aclrtResetEvent(aclrtEvent event, aclrtStream) {
  return guarded(__func__, [&] { reset_event(event); });
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent event) {
  return guarded(__func__, [&] { stream_wait_event(stream, event); });
}

aclError aclrtSynchronizeEvent(aclrtEvent event) {
  return guarded(__func__, [&] { wait_for_event(event); });
}

aclError aclrtQueryEventStatus(aclrtEvent event, aclrtEventRecordedStatus* status) {
  return guarded(__func__, [&] {
    deref(status) = poll_event(event) ? ACL_EVENT_RECORDED_STATUS_COMPLETE
                                      : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  });
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  return guarded(__func__, [&] { deref(milliseconds) = milliseconds_between(start, end); });
}
