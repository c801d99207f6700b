// Streams and events. Work runs as late as the rules allow, on the thread that waits for it, so a
// missing wait gives a wrong answer every time.
#pragma once

#include <mutex>

#include "omf_sim/runtime.h"

namespace omf_sim {

// Held while work runs.
std::unique_lock<std::recursive_mutex> lock_devices();

void* create_stream(int device);
void destroy_stream(void* stream);
int stream_id(void* stream);
int stream_device(void* stream);

void* create_event();
void destroy_event(void* event);
void record_event(void* event, void* stream);
void reset_event(void* event);
void stream_wait_event(void* stream, void* event);
float milliseconds_between(void* start_event, void* end_event);

// Each throws the first fault of the device that has not been reported yet.
void wait_for_stream(void* stream);
void wait_for_event(void* event);
void wait_for_device(int device);

// Unfinished work is "not ready" once and done at the next poll, so that polling loops end.
bool poll_stream(void* stream);
bool poll_event(void* event);

// Takes back this thread's last device wait as a report of its fault; see wait_for_device.
void keep_fault_for_next_wait();

void count_host_wait();

}  // namespace omf_sim
