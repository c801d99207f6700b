// Runs a launch on its stream: each core in turn, then the checks that span cores.
#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "core.h"
#include "cores.h"
#include "omf_sim/runtime.h"
#include "pointers.h"
#include "report.h"

namespace omf_sim {
namespace {

struct Job {
  Launch launch;
  void (*kernel)(const void*);
  std::vector<char> closure;
  std::vector<const void*> pointers;
  bool perturbs, saturates, auto_sync;
  uint32_t warnings;
};

struct Tally {
  Counters counters{.launches = 1};
  RegisterPeaks peaks;
  std::vector<Tile> tiles;
  std::vector<double> cycles = std::vector<double>(chip().vector_cores);

  void add_core() {
    counters.peak_buffer_bytes = std::max(counters.peak_buffer_bytes, core.peak_bytes);
    peaks.raise_to(core.peaks);
    counters.vector_calls += core.vector_calls;
    counters.scalar_reads += core.scalar_reads;
    counters.bytes_in += core.bytes_in;
    counters.bytes_out += core.bytes_out;
    if (!core.tiles.empty())
      core.tiles.back().vector_calls += core.vector_calls - core.calls_in_tiles;
    tiles.insert(tiles.end(), core.tiles.begin(), core.tiles.end());
    // Blocks beyond the number of cores wait for the first that is free.
    *std::ranges::min_element(cycles) += std::ranges::max(core.clocks, {}, &Clock::cycle).cycle;
  }

  const Counters& finish() {
    counters.cores = std::min<int64_t>(run.blocks, cycles.size());
    counters.peak_data_registers = peaks.data;
    counters.peak_mask_registers = peaks.masks;
    counters.peak_chain = peaks.chain;
    counters.peak_spilled_bytes = peaks.spilled_bytes;
    counters.tiles = tiles.size();
    const int64_t full =
        tiles.empty() ? 0 : std::ranges::max(tiles, {}, &Tile::bytes_out).bytes_out;
    for (const Tile& tile : tiles) {
      if (tile.bytes_out != full) continue;
      ++counters.full_tiles;
      counters.full_tile_vector_calls += tile.vector_calls;
    }
    const double floor = memory_floor_cycles(run.arch, counters.bytes_in + counters.bytes_out);
    counters.memory_floor_cycles = std::ceil(floor);
    counters.estimated_cycles = std::ceil(std::max(floor, std::ranges::max(cycles)));
    return counters;
  }
};

bool variable_is(const char* name, std::string_view value) {
  const char* actual = std::getenv(name);
  return actual && actual == value;
}

// The signature ends in "[with auto Kernel = NAME]".
std::string kernel_name(std::string_view signature) {
  signature.remove_prefix(signature.find("= ") + 2);
  signature.remove_suffix(1);
  return std::string(signature);
}

void check_launch(const Job& job) {
  core.start(0);
  enter("launch");
  if (job.launch.arch != chip().arch) {
    fail("it was built for dav-%d, but the chip is dav-%d", job.launch.arch, chip().arch);
  }
  if (job.launch.dynamic_bytes) fail("a dynamic buffer size is not modelled: pass 0");
  for (size_t i = 0; i < job.pointers.size(); ++i) check_pointer_argument(i + 1, job.pointers[i]);
}

void check_return() {
  enter("return");
  check_all_released();
  if (const uint64_t changed = core.control ^ run.control) {
    breach(Rule::kControlRegister,
           "SetCtrlSpr changed control bit %d, which must be left as it was found",
           __builtin_ctzll(changed));
  }
  if (core.atomic != Op::kMove)
    breach(Rule::kControlRegister, "copies are left atomic: call DisableDmaAtomic");
  finish_global_accesses();
}

void execute(const Job& job, int device) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  // Bit 48 clear means saturation. On the 950 it counts only with bit 60, which start-up sets.
  const uint64_t control = uint64_t{!job.saturates} << 48 | uint64_t{chip().arch == 3510} << 60;
  run = {kernel_name(job.launch.signature),
         chip().arch,
         device,
         job.launch.blocks,
         job.perturbs,
         job.auto_sync,
         control,
         job.warnings};
  const KernelPointers pointers;

  std::fenv_t host;  // the thread may have been told to flush subnormals
  std::fegetenv(&host);
  std::fesetenv(FE_DFL_ENV);
  Tally tally;
  as_kernel([&] { check_launch(job); });
  run_cores([&] {
    job.kernel(job.closure.data());
    check_return();
    tally.add_core();
  });
  as_kernel(check_global_races);
  forget_global_accesses();
  std::fesetenv(&host);

  if (!run.fault.empty()) throw std::runtime_error(run.fault);
  record_launch(run.kernel, tally.finish());
}

}  // namespace

void launch(const Launch& launch, void (*kernel)(const void*), const void* closure,
            size_t closure_bytes, const void* const* pointer_arguments, size_t arguments) {
  const char* bytes = static_cast<const char*>(closure);
  const Job job{launch,
                kernel,
                {bytes, bytes + closure_bytes},
                std::vector(pointer_arguments, pointer_arguments + arguments),
                variable_is("OMF_SIM_PERTURB", "1"),
                !variable_is("OMF_SIM_SATURATION", "off"),
                launch.auto_sync && !variable_is("OMF_SIM_AUTO_SYNC", "off"),
                rules_named(std::getenv("OMF_SIM_WARN"))};
  enqueue_launch(launch.stream, launch.blocks, [job](int device) { execute(job, device); });
}

}  // namespace omf_sim
