#include "reg_function.h"

#include <algorithm>

#include "reg_buffer.h"

namespace omf_sim::reg {

FunctionState function;

namespace {

struct Issued {
  const void* moved[2];
  uint32_t first_input;  // in `inputs`
  uint32_t searched_by = 0;
};
// Not in `function`, so that they keep their capacity.
std::vector<Issued> issued;
std::vector<uint32_t> inputs;

void require_function(const char* call) {
  enter_anywhere(call);
  if (!core.open_functions)
    fail("a register call must be inside a vector function: use asc_vf_call");
  settle_scalar_reads();
  core.call = call;
}

}  // namespace

void begin_function(bool may_nest) {
  if (may_nest && core.open_functions) {
    ++core.open_functions;
    return;
  }
  enter(may_nest ? "__VEC_SCOPE__" : "asc_vf_call");
  core.issue_vector(Cost::kOneTensor, 0);
  core.open_functions = 1;
  function = {.first = current_instruction() + 1};
  if (function.first > INT32_MAX) {
    function.first = 1;
    forget_accesses();
  }
  issued.clear();
  inputs.clear();
}

void end_function() {
  require_function("asc_vf_call");
  if (--core.open_functions) return;
  if (function.unflushed_bytes) {
    fail("the function ends with %ld bytes in an unaligned register: it needs StoreUnAlignPost",
         function.unflushed_bytes);
  }
  if (function.squeezed) fail("a Squeeze with STORE_REG has no StoreUnAlign after it");
  core.clocks[kVector].cycle += cycles_of(function.time);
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

void issue(const char* call, Time time, const void* moved, const void* moved_too) {
  require_function(call);
  issued.push_back({{moved, moved_too}, uint32_t(inputs.size())});
  function.time.arithmetic += time.arithmetic;
  function.time.loads += time.loads;
  function.time.stores += time.stores;
}

uint32_t current_instruction() { return function.first + issued.size() - 1; }

void depend_on(uint32_t earlier) { inputs.push_back(earlier); }

const Register& source(const Register& value) {
  if (is_live(value.writer)) {
    depend_on(value.writer);
    return value;
  }
  static Register unset;
  const char* role = value.writer ? "a register from an earlier vector function" : "a register";
  std::fill_n(unset.doubts, kBytes, as_doubt({UINT8_MAX, reader_of(core.call, role)}));
  return unset;
}

void assign(Register& dst, const Register& value) {
  dst = value;
  dst.writer = current_instruction();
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
  pending.assign(inputs.begin() + issued.back().first_input, inputs.end());
  while (!pending.empty()) {
    const uint32_t number = pending.back();
    pending.pop_back();
    if (number == earlier) return true;
    if (number < earlier || number >= current_instruction()) continue;
    Issued* const input = &issued[number - function.first];
    if (std::exchange(input->searched_by, search) == search) continue;
    pending.insert(pending.end(), inputs.begin() + input[0].first_input,
                   inputs.begin() + input[1].first_input);
  }
  return false;
}

}  // namespace omf_sim::reg
