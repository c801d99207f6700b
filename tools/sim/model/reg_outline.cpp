#include "reg_outline.h"

#include <algorithm>
#include <set>
#include <vector>

#include "reg_function.h"

namespace omf_sim::reg {
namespace outline {
namespace {

constexpr int kRegisters[kKinds] = {32, 8, 4, 4};
constexpr int kLoopLevels = 4;
// More dependent instructions than this fill the queue, and the next turn cannot start.
constexpr int kQueueLength = 64;
// The vendor sets 8 KiB aside, but its compiler is reported to refuse more than this.
constexpr int kSpillBytes = 6144;

// The longest run of dependent instructions within one turn of a loop.
struct Chain {
  int length = 0;
  double cycles = 0;

  void extend_to(Chain other) {
    length = std::max(length, other.length);
    cycles = std::max(cycles, other.cycles);
  }
};

struct Step {
  int loop;
  Time time;
  Chain inputs{};

  Chain chain() const { return {inputs.length + 1, inputs.cycles + time.unpaired()}; }
};

// A value holds its register from the step that writes it until `end`.
struct Life {
  Kind kind;
  int begin, end;
  int last_read = -1;
  int successor = -1;  // the next value of its variable
};

struct Read {
  int life, step;
};

struct Loop {
  int outer, begin;
  int64_t turns = 0, all_turns = 1;  // the latter over the turns of the loops around it
  double arithmetic = 0;
  Chain longest{};
};

struct OpenLoop {
  int loop;  // or -1, in a later turn of a loop around it
  int64_t turns;
};

std::vector<Step> steps;
std::vector<Life> lives;
std::vector<Read> reads;
std::vector<Loop> loops;  // the first stands for the function itself
std::vector<OpenLoop> open;
Value first_value = 1;  // that of lives[0]

int current_step() { return steps.size() - 1; }

// What a turn reads from before the loop, the next turn reads again, or else its successor.
void carry_round(const Loop& loop) {
  for (const Life& life : lives) {
    if (life.begin >= loop.begin) break;
    if (life.last_read < loop.begin) continue;
    int last = &life - lives.data();
    while (lives[last].successor >= 0) last = lives[last].successor;
    lives[last].end = steps.size();
  }
}

std::array<int, kKinds> most_live() {
  static std::vector<std::array<int, kKinds>> changes;
  changes.assign(steps.size() + 1, {});
  for (const Life& life : lives) {
    ++changes[life.begin][life.kind];
    --changes[life.end][life.kind];
  }
  std::array<int, kKinds> live{}, most{};
  for (const auto& change : changes) {
    for (int kind = 0; kind < kKinds; ++kind)
      most[kind] = std::max(most[kind], live[kind] += change[kind]);
  }
  return most;
}

// Where registers run out, the value that lives longest is stored, and loaded again for each read.
// The compiler puts barriers between those, so no arithmetic hides them.
double spill_cycles() {
  const auto runs = [](int step) { return loops[steps[step].loop].all_turns; };
  std::vector<bool> is_spilled(lives.size());
  std::set<std::pair<int, int>> held[kKinds];  // each value's end and number
  double cycles = 0;
  for (int i = 0; const Life& life : lives) {
    auto& file = held[life.kind];
    file.erase(file.begin(), file.lower_bound({life.begin + 1, 0}));
    file.emplace(life.end, i++);
    if (std::ssize(file) <= kRegisters[life.kind]) continue;
    const int spilled = file.extract(std::prev(file.end())).value().second;
    is_spilled[spilled] = true;
    cycles += runs(lives[spilled].begin) * kStore.stores;
  }
  for (const Read& read : reads) cycles += is_spilled[read.life] * runs(read.step) * kLoad.loads;
  return cycles;
}

// Turns that cannot overlap each take as long as their longest chain does, issued singly.
double chain_cycles() {
  for (const Step& step : steps) {
    loops[step.loop].arithmetic += step.time.arithmetic;
    loops[step.loop].longest.extend_to(step.chain());
  }
  double cycles = 0;
  for (Loop& loop : loops) {
    if (loop.outer < 0) continue;
    loop.all_turns = loop.turns * loops[loop.outer].all_turns;
    core.peaks.chain = std::max<int64_t>(core.peaks.chain, loop.longest.length);
    if (loop.longest.length <= kQueueLength) continue;
    cycles += loop.all_turns * std::max(loop.longest.cycles - loop.arithmetic, 0.0);
  }
  return cycles;
}

}  // namespace

bool is_recording = false;

void begin() {
  first_value += lives.size();
  steps.clear();
  lives.clear();
  reads.clear();
  loops.assign(1, {-1, 0});
  open.assign(1, {0, 1});
  is_recording = true;
}

double finish() {
  const auto most = most_live();
  for (const Kind kind : {kLoadStream, kStoreStream}) {
    if (most[kind] <= kRegisters[kind]) continue;
    fail("it needs %d unaligned registers for %s at once, and more than %d do not compile",
         most[kind], kind == kLoadStream ? "loads" : "stores", kRegisters[kind]);
  }
  const auto excess = [&](Kind kind) { return std::max(most[kind] - kRegisters[kind], 0); };
  const int spilled = excess(kData) * kBytes + excess(kMask) * kBytes / 8;
  if (spilled > kSpillBytes) {
    breach(Rule::kSpillSize,
           "it needs %d data and %d mask registers at once, so it spills %d bytes, and more than "
           "%d may not compile",
           most[kData], most[kMask], spilled, kSpillBytes);
  }
  core.peaks.raise_to({most[kData], most[kMask], 0, spilled});
  const double chains = chain_cycles();  // it also counts the turns
  return chains + (spilled ? spill_cycles() : 0);
}

void add_instruction(Time time) { steps.push_back({open.back().loop, time}); }

bool knows(Value value) { return value >= first_value; }

void add_read(Value value) {
  if (!knows(value)) return;
  Life& life = lives[value - first_value];
  life.last_read = current_step();
  life.end = std::max(life.end, life.last_read);
  reads.push_back({int(value - first_value), current_step()});
  Step& step = steps.back();
  if (life.begin >= loops[step.loop].begin && life.begin < current_step()) {
    step.inputs.extend_to(steps[life.begin].chain());
  }
}

void add_write(Value& value, Kind kind) {
  if (knows(value)) lives[value - first_value].successor = lives.size();
  value = first_value + lives.size();
  lives.push_back({kind, current_step(), current_step() + 1});
}

}  // namespace outline

using namespace outline;

void begin_loop() {
  require_function("for");
  if (std::ssize(open) > kLoopLevels)
    fail("loops may nest only %d deep in a vector function", kLoopLevels);
  if (is_recording) loops.push_back({open.back().loop, int(steps.size())});
  open.push_back({is_recording ? int(loops.size()) - 1 : -1, 0});
}

void begin_turn(bool has_uint16_counter) {
  if (open.back().turns++) {
    is_recording = false;
  } else if (!has_uint16_counter) {
    core.call = "for";
    breach(Rule::kLoopCounter, "its counter must be a uint16_t, or it is no hardware loop");
  }
}

void end_loop() {
  const auto [loop, turns] = open.back();
  open.pop_back();
  if (loop < 0) return;
  loops[loop].turns = turns;
  carry_round(loops[loop]);
  is_recording = true;
}

}  // namespace omf_sim::reg
