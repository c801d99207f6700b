#include "reg_function.h"

#include <algorithm>
#include <cstring>

#include "reg_buffer.h"

namespace omf_sim::reg {

FunctionState function;

std::vector<Issued> issued;

void require_function(const char* call) {
  enter_anywhere(call);
  if (!core.open_functions)
    fail("a register call must be inside a vector function: use asc_vf_call");
  settle_scalar_reads();
  core.call = call;
}

void begin_function(bool may_nest) {
  if (may_nest && core.open_functions) {
    ++core.open_functions;
    return;
  }
  enter(may_nest ? "__VEC_SCOPE__" : "asc_vf_call");
  core.issue_vector(Cost::kOneTensor, 0);
  core.open_functions = 1;
  function = {.first = function.current + 1, .current = function.current};
  if (function.first > INT32_MAX) {
    function = {};
    forget_accesses();
  }
  function.is_marked = may_nest;
  issued.clear();
  outline::begin();
}

void announce_function() {
  require_function("__simd_vf__");
  function.is_marked = true;
}

void check_argument(const void* pointer) {
  if (pointer) buffer_address(pointer);
}

void end_function() {
  require_function("asc_vf_call");
  if (--core.open_functions) return;
  if (!function.is_marked) fail("the function must be marked __simd_vf__");
  if (function.unflushed_bytes) {
    fail("the function ends with %ld bytes in an unaligned register: it needs StoreUnAlignPost",
         function.unflushed_bytes);
  }
  if (function.squeezed) fail("a Squeeze with STORE_REG has no StoreUnAlign after it");
  core.clocks[kVector].cycle += cycles_of(function.time) + outline::finish();
}

void memory_barrier(unsigned from, unsigned to) {
  issue("LocalMemBar", {});
  const auto orders = [=](unsigned earlier, unsigned later, uint32_t& barrier) {
    if (from & earlier && to & later) barrier = current_instruction();
  };
  orders(kStores, kLoads, function.store_to_load);
  orders(kStores, kScalarLoads, function.store_to_scalar);
  orders(kStores, kStores, function.store_to_store);
  orders(kLoads, kStores, function.load_to_store);
}

void clear_squeezed_bytes(bool in_function) {
  in_function ? require_function("ClearSpr") : enter("ClearSpr");
  core.squeezed_bytes = 0;
}

int64_t squeezed_bytes(const char* call) {
  enter_anywhere(call);
  if (!core.squeezed_bytes) fail("the AR register is not set: ClearSpr comes first");
  if (!core.open_functions) core.stall_for(kVector);
  return *core.squeezed_bytes;
}

void depend_on(uint32_t earlier) {
  auto& inputs = issued.back().inputs;
  *std::ranges::find_if(inputs, [=](uint32_t input) { return !input || input == earlier; }) =
      earlier;
}

OMF_SIM_WIDELY_VECTORISED const Register& source(const Register& value) {
  if (is_live(value.writer)) {
    depend_on(value.writer);
    if (outline::is_recording) outline::add_read(value.value);
    // Only a kernel's own registers are ever certain, and none of them is constant.
    if (value.is_certain) std::ranges::fill(const_cast<Register&>(value).doubts, 0);
    return value;
  }
  static Register unset;
  const char* role = value.writer ? "a register from an earlier vector function" : "a register";
  std::fill_n(unset.doubts, kBytes, as_doubt({UINT8_MAX, reader_of(core.call, role)}));
  return unset;
}

OMF_SIM_WIDELY_VECTORISED void assign(Register& dst, const Register& value) {
  Doubt any = 0;
  for (Doubt doubt : value.doubts) any |= doubt;
  std::memmove(dst.bytes, value.bytes, kBytes);
  if (any) std::memmove(dst.doubts, value.doubts, sizeof dst.doubts);
  mark_written(dst, !any);
}

void require_certain(const char* role, Doubt doubt) {
  if (doubt == kUnorderedLoad) {
    breach(Rule::kMemoryBarrier,
           "%s comes from a load of bytes that an earlier store may still be writing: they need "
           "LocalMemBar<VEC_STORE, VEC_LOAD> between them",
           role);
  } else if (doubt) {
    report_poison(role, as_taint(doubt));
  }
}

bool shares_register_with(uint32_t earlier) {
  const auto& theirs = issued[earlier - function.first].moved;
  return std::ranges::any_of(issued.back().moved, [&](const void* own) {
    return own && (own == theirs[0] || own == theirs[1]);
  });
}

bool needs_result_of(uint32_t earlier) {
  static uint32_t search = 0;
  static std::vector<uint32_t> pending;
  ++search;
  pending.assign(issued.back().inputs.begin(), issued.back().inputs.end());
  while (!pending.empty()) {
    const uint32_t number = pending.back();
    pending.pop_back();
    if (number == earlier) return true;
    if (number < earlier || number >= current_instruction()) continue;
    Issued& instruction = issued[number - function.first];
    if (std::exchange(instruction.searched_by, search) == search) continue;
    for (uint32_t input : instruction.inputs) {
      if (input >= earlier) pending.push_back(input);
    }
  }
  return false;
}

}  // namespace omf_sim::reg
