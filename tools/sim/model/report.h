// The "kernels" section of the report.
#pragma once

#include <cstdint>
#include <string>

namespace omf_sim {

struct Counters {
  int64_t launches = 0;
  // The cores and the peaks are the most in any launch; the rest are totals.
  int64_t cores = 0, peak_buffer_bytes = 0;
  int64_t peak_data_registers = 0, peak_mask_registers = 0, peak_chain = 0, peak_spilled_bytes = 0;
  int64_t vector_calls = 0, scalar_reads = 0;
  int64_t tiles = 0, full_tiles = 0, full_tile_vector_calls = 0;
  int64_t bytes_in = 0, bytes_out = 0;
  int64_t estimated_cycles = 0, memory_floor_cycles = 0;
};

void record_launch(const std::string& kernel, const Counters& launch);

}  // namespace omf_sim

// For tests, through ctypes: JSON, valid until the thread's next call of either.
#pragma GCC visibility push(default)
// {kernel: counters} over this process so far.
extern "C" const char* omf_sim_kernel_counters();
// The same for the launch that finished last.
extern "C" const char* omf_sim_last_launch();
#pragma GCC visibility pop
