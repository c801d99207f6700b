#include "cost.h"

namespace omf_sim {
namespace {

struct Rate {
  double per_repeat_2201, per_repeat_3510, start_up;
};

// In Cost's order. The 950's start-up is unpublished, so it borrows the 910B's.
constexpr Rate kRates[] = {
    {2, 1, 25}, {4, 2, 25}, {1, 1, 27}, {4, 4, 30}, {2, 4, 34}, {2, 1, 27}, {13, 2, 27}, {7, 1, 27},
};
constexpr double kCountFormCycles = 16;

constexpr double kGiB = 1 << 30;
constexpr double kHertz2201 = 1.85e9, kHertz3510 = 1.65e9;

}  // namespace

// Every call pays its start-up, as it does when the compiler puts a barrier before it.
double vector_cycles(int arch, Cost cost, int64_t repeats, bool two_tensor_count_form) {
  const Rate& rate = kRates[int(cost)];
  if (arch == 3510) return rate.start_up + repeats * rate.per_repeat_3510;
  return rate.start_up + repeats * rate.per_repeat_2201 + two_tensor_count_form * kCountFormCycles;
}

// One core's rates on the 910B; the 950 is taken to move as much in a cycle.
double copy_in_cycles(int64_t bytes) { return bytes * (kHertz2201 / (101 * kGiB)); }
double copy_out_cycles(int64_t bytes) { return bytes * (kHertz2201 / (188 * kGiB)); }

double memory_floor_cycles(int arch, int64_t bytes) {
  return bytes * (arch == 3510 ? kHertz3510 / 1.6e12 : kHertz2201 / 1.8e12);
}

}  // namespace omf_sim
