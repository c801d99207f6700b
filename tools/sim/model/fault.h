// How a check stops a kernel, or only warns.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "omf_sim/rules.h"

namespace omf_sim {

#define OMF_SIM_ENUMERATOR(rule, name) rule,
enum class Rule { OMF_SIM_RULES(OMF_SIM_ENUMERATOR) };
#undef OMF_SIM_ENUMERATOR

// A bit for each rule that the comma-separated list names.
uint32_t rules_named(const char* list);

// Names the call that any fault from here on belongs to.
void enter(const char* call);
// The same for a call that a vector function may make.
void enter_anywhere(const char* call);
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
// The same, unless the rule is only a warning: then it returns, and the call must go on safely.
[[gnu::format(printf, 2, 3)]] void breach(Rule rule, const char* format, ...);
void check_range(const char* name, int64_t value, int64_t least, int64_t most);

}  // namespace omf_sim
