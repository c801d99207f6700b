// Records what a formula does to its lanes. _omf_cli/trace turns the record into Ascend C.
//
// A lane is known by its address, as a variable is by its name, and a statement by its call stack.
// So a loop shows as statements that repeat, and a branch as statements that one run lacks. Both
// need code that is compiled without optimisation and with frame pointers.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace omf::trace {

constexpr int kMaxRounds = 4096;  // a loop on any() that outlasts this is taken to have no count
constexpr int kShownRounds = 3;   // of such a loop
constexpr size_t kMaxStatements = 400'000;

struct Untraceable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Site = uint64_t;     // a hash of the call stack
using Variable = int64_t;  // twice a lane's distance from the recorder's frame, plus 1 for a mask

constexpr uint64_t mixed(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

constexpr uint64_t mixed(uint64_t hash, std::string_view text) {
  for (const char c : text) hash = mixed(hash, c);
  return hash;
}

struct Operation {
  const char* name;
  int32_t parameters[2] = {};  // such as the length of a shift
};

struct Statement {
  Operation operation;
  Site site;
  Variable target, operands[3];  // or 0
  size_t constants;              // how many of the run's it takes

  // Of all but the site, which differs from process to process.
  uint64_t hash() const {
    uint64_t sum = mixed(mixed(mixed(0, operation.name), target), constants);
    for (const int32_t parameter : operation.parameters) sum = mixed(sum, parameter);
    for (const Variable operand : operands) sum = mixed(sum, operand);
    return sum;
  }
};

struct Run {
  Site denied = 0;    // where any() says no
  uint64_t seed = 0;  // or else, whether it answers at random
  std::vector<Statement> statements{};
  std::vector<uint32_t> constants{};
  std::string answers{};
};

// The first run has every any() say yes. Then comes one for each that it met, and then any checks.
struct Recording {
  const char* formula = nullptr;  // mangled
  uint64_t shape = 0;             // a hash of all but the constants and the checks
  std::set<Site> uncounted;
  std::vector<Run> runs;
};

class Recorder {
 public:
  static inline thread_local Recorder* current = nullptr;

  // `body()` makes lanes, runs a formula on them and gives its results away.
  template <class Body>
  static Recording explore(const char* formula, int checks, const Body& body) {
    Recorder recorder([](const void* given) { (*static_cast<const Body*>(given))(); }, &body);
    return recorder.explore(formula, checks);
  }

  Variable variable(const void* lane, bool is_mask) const {
    return 2 * (reinterpret_cast<intptr_t>(base_) - reinterpret_cast<intptr_t>(lane)) + is_mask;
  }

  void record(Operation operation, Variable target, std::initializer_list<Variable> operands,
              const void* constants = nullptr, size_t count = 0) {
    const auto* words = static_cast<const uint32_t*>(constants);
    if (++length_ > kMaxStatements * (is_probe_ ? 100 : 1)) {
      throw Untraceable("it takes over " + std::to_string(kMaxStatements) + " steps");
    }
    if (is_probe_) {
      work_ += reinterpret_cast<uintptr_t>(operation.name) * (target | 1);
      for (size_t i = 0; i < count; ++i) work_ += mixed(target + i, words[i]);
      return;
    }
    Statement& statement =
        run_.statements.emplace_back(Statement{operation, site(), target, {}, count});
    std::copy(operands.begin(), operands.end(), statement.operands);
    run_.constants.insert(run_.constants.end(), words, words + count);
  }

  Site site() const {
    auto* frame = static_cast<void* const*>(__builtin_frame_address(0));
    Site hash = 1;
    for (; frame < base_; frame = static_cast<void* const*>(frame[0])) {
      hash = mixed(hash, reinterpret_cast<uintptr_t>(frame[1]));  // the return address
    }
    return hash;
  }

  bool any(Variable mask) {
    const Site here = site();
    record({"any"}, 0, {mask});
    if (!is_probe_) run_.statements.back().site = here;
    Streak& streak = streaks_[here];
    if (streak.length > 2 && work_ - streak.work != streak.round) streak.is_even = false;
    streak.round = work_ - streak.work;
    streak.work = work_;
    if (is_probe_ && streak.length == kMaxRounds && (!watched_ || here == watched_)) {
      throw Unending{here, streak.is_even};
    }
    const bool ends = streak.length == kShownRounds && uncounted_.count(here);
    const bool is_unlucky = run_.seed && mixed(run_.seed, run_.answers.size()) % 3 == 0;
    const bool answer = !ends && !is_unlucky && here != run_.denied;
    streak.length = answer ? streak.length + 1 : 0;
    run_.answers += answer ? '1' : '0';
    return answer;
  }

 private:
  struct Streak {
    int length = 0;
    uint64_t work = 0, round = 0;
    bool is_even = true;  // whether every round did the same
  };
  struct Unending {
    Site site;
    bool is_even;
  };

  Recorder(void (*call)(const void*), const void* body) : call_(call), body_(body) {}

  Run take(Run plan, bool is_probe = false) {
    run_ = plan;
    is_probe_ = is_probe;
    length_ = 0;
    streaks_.clear();
    base_ = __builtin_frame_address(0);
    current = this;
    call_(body_);
    return std::move(run_);
  }

  // The first any(), or else only `watched`, that says yes more than kMaxRounds times in a row.
  Unending probe(Site watched = 0) {
    watched_ = watched;
    try {
      take({}, true);
      return {0, true};
    } catch (const Unending& loop) {
      return loop;
    }
  }

  void find_uncounted_loops() {
    while (const Site site = probe().site) uncounted_.insert(site);
    // An any() inside such a loop may have been the first to outlast the limit. Until none of those
    // is left, its answers make the rounds uneven.
    bool is_even = true;
    for (size_t before = 0; std::exchange(before, uncounted_.size()) != uncounted_.size();) {
      is_even = true;
      for (const Site site : std::set<Site>(uncounted_)) {
        uncounted_.erase(site);
        const Unending loop = probe(site);
        if (loop.site) uncounted_.insert(site);
        is_even &= loop.is_even;
      }
    }
    if (!is_even) {
      throw Untraceable("a loop on any() of over " + std::to_string(kMaxRounds) +
                        " rounds must do the same in each: keep its counter in lanes");
    }
  }

  Recording explore(const char* formula, int checks) {
    find_uncounted_loops();
    std::vector<Run> runs{take({})};
    std::set<Site> seen;
    for (const Statement& statement : std::vector<Statement>(runs[0].statements)) {
      if (statement.operation.name == std::string_view("any") && seen.insert(statement.site).second)
        runs.push_back(take({statement.site}));
    }
    uint64_t shape = mixed(0, formula);
    for (const Run& run : runs) {
      for (const Statement& statement : run.statements) shape = mixed(shape, statement.hash());
    }
    for (int i = 1; i <= checks && runs[0].answers.size() > 1; ++i) {
      runs.push_back(take({0, mixed(0, i)}));
    }
    return {formula, shape, uncounted_, std::move(runs)};
  }

  void (*call_)(const void*);
  const void* body_;
  const void* base_ = nullptr;
  std::set<Site> uncounted_;
  std::map<Site, Streak> streaks_;
  Run run_;
  bool is_probe_ = false;  // it keeps no statements
  size_t length_ = 0;
  uint64_t work_ = 0;  // a sum over a probe's statements
  Site watched_ = 0;
};

}  // namespace omf::trace
