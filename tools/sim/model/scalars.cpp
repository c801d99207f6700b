// GetValue and SetValue.
#include <cstring>

#include "core.h"

namespace omf_sim {
namespace {

int64_t element_address(const char* call, const Local& tensor, int64_t index, int width) {
  enter(call);
  core.check("the tensor", tensor, (index + 1) * width, width);
  core.issue(kScalar, 0);
  return tensor.address + index * width;
}

char* global_element(const char* call, const Global& tensor, uint64_t index, int width, bool writes,
                     bool cached) {
  enter(call);
  core.issue(kScalar, kScalarAccessCycles);
  (writes ? core.bytes_out : core.bytes_in) += width;
  return access_scalar({tensor.base, tensor.offset + index * width, tensor.declared_bytes}, width,
                       writes, cached);
}

}  // namespace

void get_value(const Local& tensor, int64_t index, void* value, int width) {
  const int64_t address = element_address("GetValue", tensor, index, width);
  std::memcpy(value, core.read(kScalar, "the tensor", address, width), width);
  core.require_clean("the tensor", address, width);
  const int64_t block = address / kBlock;
  core.stall_for(core.last_copy_in[block] > core.last_vector_write[block] ? kCopyIn : kVector);
  ++core.scalar_reads;
}

void set_value(const Local& tensor, int64_t index, const void* value, int width) {
  const int64_t address = element_address("SetValue", tensor, index, width);
  std::memcpy(core.write(kScalar, "the tensor", address, width), value, width);
  core.clocks[kScalar].cycle += kScalarAccessCycles;
}

void get_value(const Global& tensor, uint64_t index, void* value, int width, bool cached) {
  const char* call = cached ? "GetValue" : "ReadGmByPassDCache";
  std::memcpy(value, global_element(call, tensor, index, width, false, cached), width);
  ++core.scalar_reads;
}

void set_value(const Global& tensor, uint64_t index, const void* value, int width, bool cached) {
  const char* call = cached ? "SetValue" : "WriteGmByPassDCache";
  std::memcpy(global_element(call, tensor, index, width, true, cached), value, width);
}

}  // namespace omf_sim
