#include "fault.h"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <tuple>

#include "core.h"
#include "pointers.h"

namespace omf_sim {
namespace {

#define OMF_SIM_NAME(rule, name) name,
constexpr const char* kRuleNames[] = {OMF_SIM_RULES(OMF_SIM_NAME)};

// Not on the stack, which a fault abandons.
char message[1024];

[[noreturn]] void stop(const char* suffix) {
  if (run.fault.empty()) {
    run.fault = "kernel " + run.kernel + ", core " + std::to_string(core.index) + ": " + core.call +
                ": " + message + suffix;
  }
  core.open_functions = 0;  // register calls take it as proof that a kernel is running
  std::longjmp(core.on_fault, 1);
}

}  // namespace

uint32_t rules_named(const char* list) {
  const std::string names = ',' + std::string(list ? list : "") + ',';
  uint32_t rules = 0;
  for (size_t rule = 0; rule < std::size(kRuleNames); ++rule) {
    rules |= (names.find(',' + std::string(kRuleNames[rule]) + ',') != names.npos) << rule;
  }
  return rules;
}

void enter_anywhere(const char* call) {
  if (!in_kernel) {
    std::fprintf(stderr, "omf-sim: %s was called on the host, outside any launch\n", call);
    std::abort();
  }
  if (pages_are_lent) settle_lent_pages();
  core.call = call;
}

void enter(const char* call) {
  enter_anywhere(call);
  if (core.open_functions) fail("it is not allowed inside a vector function");
}

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  stop("");
}

void breach(Rule rule, const char* format, ...) {
  const bool warns = run.warnings >> int(rule) & 1;
  static std::set<std::tuple<std::string, std::string, Rule>> reported;
  if (warns && !reported.emplace(run.kernel, core.call, rule).second) return;

  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  char label[32];
  std::snprintf(label, sizeof label, " [%s]", kRuleNames[int(rule)]);
  if (!warns) stop(label);
  std::fprintf(stderr, "omf-sim: warning: kernel %s, core %ld: %s: %s%s\n", run.kernel.c_str(),
               core.index, core.call, message, label);
}

void check_range(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) {
    fail("%s must be from %ld to %ld; got %ld", name, least, most, value);
  }
}

}  // namespace omf_sim
