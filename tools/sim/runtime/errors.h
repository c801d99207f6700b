// Failures travel as exceptions inside the runtime, and as a code plus a message outside it.
#pragma once

#include <stdexcept>
#include <string>

namespace omf_sim {

struct Error : std::runtime_error {
  Error(int code, const std::string& message) : std::runtime_error(message), code(code) {}
  int code;
};

// Keeps the message for this thread's next aclGetRecentErrMsg, and returns `code`.
int fail(const char* call, int code, const std::string& message);
int fail_with_current_exception(const char* call);
int unimplemented(const char* call);

// The calling thread's last message, or null. Reading clears it.
const char* take_message();

// The code of the calling thread's last failure. Calls that succeed leave it as it is.
int& last_error();

// Throws the device fault whose message this thread was given but has not read.
void rethrow_unread_fault();

void require(bool condition, const char* rule);

template <class T>
T& deref(T* pointer) {
  require(pointer != nullptr, "a required pointer is null");
  return *pointer;
}

// Runs the body of a C entry point.
template <class Body>
int guarded(const char* call, Body body) {
  try {
    body();
    return 0;
  } catch (...) {
    return fail_with_current_exception(call);
  }
}

}  // namespace omf_sim
