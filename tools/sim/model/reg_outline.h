// A vector function as its compiler sees it, with each loop's body once: how many registers it
// needs, and how long its chains of dependent instructions are.
//
// It is recorded while every open loop is in its first turn, so the other turns cost nothing.
#pragma once

#include "omf_sim/reg/model.h"
#include "reg_cost.h"

namespace omf_sim::reg::outline {

extern bool is_recording;

void begin();
// Checks the limits, adds to the core's counters, and gives the cycles of spills and long chains.
double finish();

// Only while it is recording. An instruction's reads come before its writes.
void add_instruction(Time time);
void add_read(Value value);
void add_write(Value& value, Kind kind);
// Whether this function has written it.
bool knows(Value value);

}  // namespace omf_sim::reg::outline
