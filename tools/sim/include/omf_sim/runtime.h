// What the simulated runtime offers to the Ascend C model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#pragma GCC visibility push(default)
namespace omf_sim {

struct Chip {
  int arch;  // 2201 or 3510
  const char* soc_name;
  int vector_cores;
  size_t buffer_bytes;  // of the Unified Buffer
};

// The chip named by OMF_SIM_ARCH.
const Chip& chip();

// Device addresses fault when the host touches them. `backing` is where their bytes really are.
struct Allocation {
  const char* address;
  char* backing;
  size_t size;
  int device;
};

// The live aclrtMalloc block that holds `address`.
std::optional<Allocation> find_allocation(const void* address);

// Defers `work` on an aclrtStream (null: the current device's default) until something waits.
// `work` gets the stream's device. If it throws, the wait fails with the exception's message.
void enqueue(void* stream, std::function<void(int device)> work);

// The same for a kernel of `blocks` blocks. Like `<<<>>>`, it never throws: a launch that the
// runtime refuses is logged, and its error is left for aclrtGetLastError.
void enqueue_launch(void* stream, int64_t blocks, std::function<void(int device)> work);

// Merges `json_object` into this process's part of the report under `section`, at exit.
void add_report_section(const char* section, std::function<std::string()> json_object);

}  // namespace omf_sim
#pragma GCC visibility pop
