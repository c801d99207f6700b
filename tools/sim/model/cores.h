// Gives each block of a launch its turn on the one modelled core.
#pragma once

#include <functional>

namespace omf_sim {

// Runs `work` where it may fault, unless the launch has faulted already.
void as_kernel(const std::function<void()>& work);
// Runs `block` as each core in turn, until one faults.
void run_cores(const std::function<void()>& block);

}  // namespace omf_sim
