// The running vector function: its instructions, what each waits for, and their time.
//
// Instructions are numbered across all functions, so an older number means "not in this one".
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core.h"
#include "omf_sim/reg/model.h"
#include "pointers.h"
#include "reg_cost.h"
#include "reg_outline.h"

namespace omf_sim::reg {

// Below a Taint's bits, a Doubt holds its reader. One with no bits has another cause.
constexpr Doubt kPoisonBits = 0xff00, kUnorderedLoad = 1;
constexpr Doubt as_doubt(Taint taint) { return taint.bits ? taint.bits << 8 | taint.reader : 0; }
constexpr Taint as_taint(Doubt doubt) { return {uint8_t(doubt >> 8), uint8_t(doubt)}; }

struct FunctionState {
  uint32_t first = 1, current = 0;  // instructions
  bool is_marked = false;           // as a vector function
  Time time{};
  // The last instruction before a barrier of each kind.
  uint32_t store_to_load = 0, store_to_scalar = 0, store_to_store = 0, load_to_store = 0;
  std::optional<int> squeezed{};  // bytes that await their StoreUnAlign
  int64_t unflushed_bytes = 0;
  bool has_scalar_reads = false;  // that are not settled yet
};
extern FunctionState function;

// The writers of an instruction's operands, or zeros. None has more than four.
using Inputs = std::array<uint32_t, 4>;

struct Issued {
  const void* moved[2];
  Inputs inputs{};
  uint32_t searched_by = 0;
};
// Not in `function`, so that it keeps its capacity.
extern std::vector<Issued> issued;

// Fails outside a vector function, and settles what scalar code has done since the last call.
void require_function(const char* call);
// Whether that would do nothing.
inline bool is_settled() {
  return core.open_functions && !pages_are_lent && !function.has_scalar_reads;
}

// Begins an instruction. A load or store names the registers that it moves.
inline void issue(const char* call, Time time, const void* moved = nullptr,
                  const void* moved_too = nullptr) {
  if (!is_settled()) [[unlikely]]
    require_function(call);
  core.call = call;
  ++function.current;
  Issued& instruction = issued.emplace_back();
  instruction.moved[0] = moved;
  instruction.moved[1] = moved_too;
  if (outline::is_recording) outline::add_instruction(time);
  if (time.arithmetic) function.time.arithmetic += time.arithmetic;
  if (time.loads) function.time.loads += time.loads;
  if (time.stores) function.time.stores += time.stores;
}
inline uint32_t current_instruction() { return function.current; }
inline bool is_live(uint32_t instruction) { return instruction >= function.first; }

// An operand of the current instruction: all poison, if nothing has set it.
const Register& source(const Register& value);
void depend_on(uint32_t earlier);
void assign(Register& dst, const Register& value);
inline void mark_written(Register& dst, bool is_certain) {
  if (outline::is_recording) outline::add_write(dst.value, dst.kind);
  dst.writer = current_instruction();
  dst.is_certain = is_certain;
  dst.sets_all_words = false;
}
void require_certain(const char* role, Doubt doubt);

// The hardware keeps the order of instructions that move one register, or that need each other's
// results. These compare the current one with an earlier one.
bool shares_register_with(uint32_t earlier);
bool needs_result_of(uint32_t earlier);

}  // namespace omf_sim::reg
