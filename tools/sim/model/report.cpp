#include "report.h"

#include <algorithm>
#include <iomanip>
#include <map>
#include <mutex>
#include <sstream>

#include "omf_sim/runtime.h"

namespace omf_sim {
namespace {

using Kernels = std::map<std::string, Counters>;

struct Field {
  const char* name;
  int64_t Counters::* member;
  bool is_total = true;
};

constexpr Field kFields[] = {
    {"launches", &Counters::launches},
    {"cores", &Counters::cores, false},
    {"peak_buffer_bytes", &Counters::peak_buffer_bytes, false},
    {"peak_data_registers", &Counters::peak_data_registers, false},
    {"peak_mask_registers", &Counters::peak_mask_registers, false},
    {"peak_chain", &Counters::peak_chain, false},
    {"peak_spilled_bytes", &Counters::peak_spilled_bytes, false},
    {"vector_calls", &Counters::vector_calls},
    {"scalar_reads", &Counters::scalar_reads},
    {"tiles", &Counters::tiles},
    {"full_tiles", &Counters::full_tiles},
    {"full_tile_vector_calls", &Counters::full_tile_vector_calls},
    {"bytes_in", &Counters::bytes_in},
    {"bytes_out", &Counters::bytes_out},
    {"estimated_cycles", &Counters::estimated_cycles},
    {"memory_floor_cycles", &Counters::memory_floor_cycles},
};

std::mutex mutex;
// Never destroyed, because the runtime reads them while the process exits.
Kernels& totals = *new Kernels;
Kernels& latest = *new Kernels;

std::string to_json(const Kernels& kernels) {
  const std::lock_guard lock(mutex);
  std::ostringstream json;
  json << '{';
  for (const char* separator = ""; const auto& [name, counters] : kernels) {
    json << separator << std::quoted(name) << ": {";
    for (const Field& field : kFields)
      json << '"' << field.name << "\": " << counters.*field.member << ", ";
    const double tiles = std::max<int64_t>(counters.full_tiles, 1);
    json << "\"vector_calls_per_tile\": " << counters.full_tile_vector_calls / tiles << '}';
    separator = ", ";
  }
  json << '}';
  return json.str();
}

thread_local std::string answer;

}  // namespace

void record_launch(const std::string& kernel, const Counters& launch) {
  static std::once_flag once;
  std::call_once(once, [] { add_report_section("kernels", [] { return to_json(totals); }); });
  const std::lock_guard lock(mutex);
  latest = {{kernel, launch}};
  Counters& total = totals[kernel];
  for (const Field& field : kFields) {
    int64_t& value = total.*field.member;
    value = field.is_total ? value + launch.*field.member : std::max(value, launch.*field.member);
  }
}

}  // namespace omf_sim

const char* omf_sim_kernel_counters() {
  return (omf_sim::answer = omf_sim::to_json(omf_sim::totals)).c_str();
}

const char* omf_sim_last_launch() {
  return (omf_sim::answer = omf_sim::to_json(omf_sim::latest)).c_str();
}
