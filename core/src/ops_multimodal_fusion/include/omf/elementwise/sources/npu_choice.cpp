// Finds the program and the arguments for a call's scalars. The formula is recorded again, on the
// host, so whatever it computes from them is computed as written.
#include <cstring>
#include <optional>
#include <sstream>

#include "omf/elementwise/npu_call.h"
#include "omf/elementwise/npu_record.h"

namespace omf::engine {
namespace {

struct Choice {
  const Program* program;
  Arguments<int32_t> arguments;
};

std::optional<Choice> match(const Variant& variant, const trace::Recording& recording) {
  if (variant.shape != recording.shape) return {};
  Choice choice{variant.program, {}};
  std::memcpy(choice.arguments.options, variant.options, sizeof variant.options);
  bool is_set[kMaxArguments] = {};
  uint64_t checksum = 0;
  const char* place = variant.constants;
  for (const trace::Run& run : recording.runs) {
    for (const uint32_t constant : run.constants) {
      const int index = *place++ - '0';
      if (index < 0) {
        checksum = checksum * 1'000'003 + constant;
        continue;
      }
      int32_t& argument = choice.arguments.values[index];
      if (is_set[index] && argument != static_cast<int32_t>(constant)) return {};
      argument = static_cast<int32_t>(constant);
      is_set[index] = true;
    }
  }
  return checksum == variant.checksum ? std::optional(choice) : std::nullopt;
}

Choice find(int kernel, const Signature& signature, const Variant* variants, const NpuCall& call) {
  const trace::Recording recording = record(kernel, is_integer(call.job.type), call.scalars, 0);
  for (; variants->program; ++variants) {
    if (const auto choice = match(*variants, recording)) return *choice;
  }
  std::ostringstream text;
  text << signature.name << ": the NPU has code only for the courses that its formula took at "
       << "build time, and it takes another for";
  for (int i = 0; i < signature.scalars; ++i) {
    text << ' ' << signature.parameters[i].name << '=';
    signature.parameters[i].is_integer ? text << call.scalars[i].integer
                                       : text << call.scalars[i].real;
  }
  throw std::runtime_error(text.str());
}

}  // namespace

void choose_variant(int kernel, const Signature& signature, const Variant* variants,
                    NpuCall& call) {
  constexpr size_t kMaxKept = 256;  // a scalar may differ in every call
  thread_local std::map<std::string, Choice> kept;
  std::string key(reinterpret_cast<const char*>(call.scalars), signature.scalars * sizeof(Scalar));
  key += std::to_string(2 * kernel + is_integer(call.job.type));
  auto found = kept.find(key);
  if (found == kept.end()) {
    if (kept.size() == kMaxKept) kept.clear();
    found = kept.emplace(key, find(kernel, signature, variants, call)).first;
  }
  call.program = found->second.program;
  call.arguments = found->second.arguments;
}

}  // namespace omf::engine
