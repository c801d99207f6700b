// A recording as text, for _omf_cli/trace/recording.py. Each statement is spelt out once.
#pragma once

#include <cxxabi.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>

#include "omf/trace/recorder.h"

namespace omf::trace {

constexpr int kChecks = 12;  // runs with random answers, against which the branches are checked

inline size_t number_of(const Statement& s) {
  static std::map<uint64_t, size_t> numbers;
  const auto [first, second] = s.operation.parameters;
  const auto [found, is_new] = numbers.emplace(mixed(s.hash(), s.site), numbers.size());
  if (is_new) {
    std::printf("statement %s %d %d %" PRIu64 " %zu %" PRId64, s.operation.name, first, second,
                s.site, s.constants, s.target);
    for (const Variable operand : s.operands) {
      if (operand) std::printf(" %" PRId64, operand);
    }
    std::puts("");
  }
  return found->second;
}

inline void print(const Recording& recording) {
  char* name = abi::__cxa_demangle(recording.formula, nullptr, nullptr, nullptr);
  std::printf("formula %" PRIu64 " %s\n", recording.shape, name ? name : recording.formula);
  std::free(name);
  for (const Site site : recording.uncounted) std::printf("uncounted %" PRIu64 "\n", site);
  for (const Run& run : recording.runs) {
    std::vector<size_t> numbers;
    for (const Statement& statement : run.statements) numbers.push_back(number_of(statement));
    std::printf("run %" PRIu64 ",%d,%s,", run.denied, run.seed != 0, run.answers.c_str());
    for (const size_t number : numbers) std::printf(" %zu", number);
    std::printf(",");
    for (const uint32_t constant : run.constants) std::printf(" %" PRIu32, constant);
    std::puts("");
  }
}

// Prints what `record()` gives, or why it gave nothing.
template <class Record>
void answer(const Record& record) {
  try {
    print(record());
  } catch (const Untraceable& error) {
    std::printf("untraceable %s\n", error.what());
  } catch (const std::exception&) {
    std::puts("refused");  // by the plugin's own host code, as the same call would be
  }
  std::puts("end");
  std::fflush(stdout);
}

}  // namespace omf::trace
