// The decomposition of a group of matrices, one in each lane.
//
// A matrix that holds NaN or inf is made all NaN. It then asks for no rotation, and its results
// are NaN too.
#pragma once

#include "kernel/npu_completion.h"
#include "omf/matrix/scaling.h"

namespace omf::op_svd {

// choice.h's `long_factor_of` and `short_factor_of`, for the device.
struct FactorSlots {
  OMF_INLINE explicit FactorSlots(const Task& task)
      : of_long(task.settings[setting::kIsWide] ? out::kVh : out::kU),
        of_short(task.settings[setting::kIsWide] ? out::kU : out::kVh) {}
  int of_long, of_short;
};

// Stores what kNpuScale will stand for, a power of two, and returns its reciprocal or NaN.
OMF_INLINE Tile choose_unit(const Group& group, const Tile& largest_entry) {
  const Tile exponent = normal_exponent(largest_entry);
  group.unit.store(two_to(exponent));
  return two_to(-exponent) + largest_entry * 0.0f;
}

// Its results are to be taken once each, in this order. Each may overwrite the one before.
class Factors {
 public:
  // The matrices have been scaled.
  OMF_INLINE explicit Factors(const Group& group) : group_(group) {
    const bool vectors = group.long_columns > 0;
    if (vectors) append_identity();
    sort_columns(group, orthogonalize(group, group.rows + (vectors ? group.columns : 0)));
  }

  OMF_INLINE NpuBlock values() const {
    const Rows values{group_.line(2), group_.lanes};
    ordered::Muls(values.first, group_.line(0), 1 / kNpuScale, group_.pitch());
    apply<Op::kMul>(values, values, {group_.unit.floats(), 0}, group_.columns, group_.lanes);
    return {group_.line_place(2), group_.columns, 1, 1, 1};
  }

  OMF_INLINE NpuBlock short_factor() const {
    const int32_t n = group_.columns, pitch = group_.pitch();
    const NpuBlock v{group_.first + group_.rows * n, n, n, n, 1};
    const Floats poison = group_.line(2);  // NaN or +0, which also clears the sign of a zero
    ordered::Muls(poison, group_.line(0), 0.0f, pitch);
    apply<Op::kAdd>({v.first.floats(), pitch}, sorted(v.first.floats(), n), {poison, 0}, n, pitch);
    return v;
  }

  OMF_INLINE NpuBlock long_factor() const {
    const int32_t m = group_.rows, columns = group_.long_columns;
    const Rows u{group_.matrices, columns * group_.lanes};
    find_missing();
    const Rows unnormalized = sorted(group_.matrices, m);
    if (columns > group_.columns) ordered::Duplicate(u.first, 0.0f, m * u.pitch);
    apply<Op::kDiv>(u, unnormalized, {group_.line(0), 0}, m, group_.pitch());
    complete(group_, u, group_.line(2));
    ordered::Adds(u.first, u.first, 0.0f, m * u.pitch);
    return {group_.first, m, columns, columns, 1};
  }

 private:
  OMF_INLINE void append_identity() const {
    const int32_t pitch = group_.pitch();
    const Floats v = group_.matrices[group_.rows * pitch];
    ordered::Duplicate(v, 0.0f, group_.columns * pitch);
    for (int32_t j = 0; j < group_.columns; ++j) {
      ordered::Duplicate(v[j * pitch + group_.slot(j)], 1.0f, group_.lanes);
    }
  }

  // A copy in the scratch, with the columns in the order of their norms.
  OMF_INLINE Rows sorted(const Floats& from, int32_t rows) const {
    const int32_t pitch = group_.pitch();
    for (int32_t i = 0; i < rows; ++i) {
      ordered::Gather(group_.scratch[i * pitch], from[i * pitch], as_words(group_.line(1)),
                      uint32_t(0), uint32_t(pitch));
    }
    return {group_.scratch, pitch};
  }

  // Makes negligible norms infinite, so that dividing by them gives zeros. Line 2 gets 1 for each
  // column of the long factor that will then be zero, and 0 for the others.
  OMF_INLINE void find_missing() const {
    const int32_t pitch = group_.pitch();
    const Floats norms = group_.line(0), missing = group_.line(2), zeros = group_.line(3);
    const Bits known = as_bits(group_.scratch);
    mark_greater(known, norms, kNpuLeastNorm, pitch);
    choose(norms, known, norms, Limits<float>::kInfinity, pitch);
    ordered::Duplicate(zeros, 0.0f, pitch);
    ordered::Duplicate(missing, 1.0f, group_.long_columns * group_.lanes);
    choose(missing, known, zeros, 1.0f, pitch);
  }

  const Group& group_;
};

struct Solver {
  template <class Lanes>
  OMF_INLINE static void solve(Lanes& lanes) {
    const FactorSlots slots(lanes.task());
    const NpuBlock a = lanes.read(in::kA, /*evens_first=*/true);
    const Group group(a, lanes.block(lanes.task().needs.blocks, 1),
                      lanes.task().outputs[slots.of_long].columns);
    multiply(a, choose_unit(group, largest(a)));
    ordered::Muls(group.matrices, group.matrices, kNpuScale, a.rows * group.pitch());

    const Factors factors(group);
    lanes.write(out::kS, factors.values());
    if (!lanes.wants(slots.of_long)) return;
    lanes.write(slots.of_short, factors.short_factor());
    lanes.write(slots.of_long, factors.long_factor());
  }
};

}  // namespace omf::op_svd
