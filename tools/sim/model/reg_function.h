// The running vector function: its instructions, what each waits for, and their time.
//
// Instructions are numbered across all functions, so an older number means "not in this one".
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "core.h"
#include "omf_sim/reg/model.h"
#include "reg_cost.h"

namespace omf_sim::reg {

// Below a Taint's bits, a Doubt holds its reader. One with no bits has another cause.
constexpr Doubt kPoisonBits = 0xff00, kUnorderedLoad = 1;
constexpr Doubt as_doubt(Taint taint) { return taint.bits ? taint.bits << 8 | taint.reader : 0; }
constexpr Taint as_taint(Doubt doubt) { return {uint8_t(doubt >> 8), uint8_t(doubt)}; }

struct FunctionState {
  uint32_t first = 1;  // instruction
  Time time{};
  // The last instruction before a barrier of each kind.
  uint32_t store_to_load = 0, store_to_scalar = 0, store_to_store = 0, load_to_store = 0;
  std::optional<int> squeezed{};  // bytes that await their StoreUnAlign
  int64_t unflushed_bytes = 0;
};
extern FunctionState function;

// Begins an instruction. A load or store names the registers that it moves.
void issue(const char* call, Time time, const void* moved = nullptr,
           const void* moved_too = nullptr);
uint32_t current_instruction();
inline bool is_live(uint32_t instruction) { return instruction >= function.first; }

// An operand of the current instruction: all poison, if nothing has set it.
const Register& source(const Register& value);
void depend_on(uint32_t earlier);
void assign(Register& dst, const Register& value);
void require_certain(const char* role, Doubt doubt);

// The hardware keeps the order of instructions that move one register, or that need each other's
// results. These compare the current one with an earlier one.
bool shares_register_with(uint32_t earlier);
bool needs_result_of(uint32_t earlier);

}  // namespace omf_sim::reg
