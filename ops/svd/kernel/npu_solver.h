// One vector core's share of a batch, from dense matrices to dense factors.
#pragma once

#include "kernel/npu_completion.h"
#include "kernel/npu_jacobi.h"
#include "kernel/npu_transfer.h"

namespace omf::svd {

class Solver {
  // Twice the root of kNpuNegligible, so that it takes in every column that Jacobi left alone.
  static constexpr float kLeastNorm = 0x1p-33f;
  static_assert(kLeastNorm * kLeastNorm == 4 * kNpuNegligible);

 public:
  OMF_INLINE Solver(AscendC::TPipe& pipe, const Plan& plan)
      : plan_(plan), transfer_(pipe, plan), pool_(pipe, plan.tile, kLiveTiles) {
    const int32_t lines = kLines * plan.line;
    pipe.InitBuffer(work_, uint32_t((lines + plan.scratch + plan.matrices) * kFloatBytes));
    group_.rows = plan.rows;
    group_.columns = plan.columns;
    group_.line_size = plan.line;
    group_.lines = work_.Get<float>();
    group_.scratch = group_.lines[lines];
    group_.matrices = group_.scratch[plan.scratch];
    ordered::Duplicate(group_.lines, 0.0f, lines + plan.scratch);  // read past what is in use
  }

  // Matrices [begin, end). Each group is copied in while the one before it is solved.
  OMF_INLINE void run(GM_ADDR a, GM_ADDR u, GM_ADDR s, GM_ADDR vh, int64_t begin, int64_t end) {
    transfer_.fetch(a, begin, group_size(begin, end));
    for (first_ = begin; first_ < end; first_ += plan_.lanes) {
      count_ = group_size(first_, end);
      group_.lanes = (count_ + kLaneStep - 1) / kLaneStep * kLaneStep;
      transfer_.read(group_, count_);
      const int64_t next = first_ + plan_.lanes;
      if (next < end) transfer_.fetch(a, next, group_size(next, end));
      solve(plan_.wide ? vh : u, s, plan_.wide ? u : vh);
    }
  }

 private:
  OMF_INLINE int32_t group_size(int64_t first, int64_t end) const {
    return end - first < plan_.lanes ? int32_t(end - first) : plan_.lanes;
  }

  OMF_INLINE Floats unit() const { return group_.line(5); }    // what kNpuScale stands for
  OMF_INLINE Floats poison() const { return group_.line(6); }  // NaN or +0, added to every output

  OMF_INLINE void solve(GM_ADDR long_factor, GM_ADDR s, GM_ADDR short_factor) {
    const int32_t m = group_.rows, n = group_.columns, long_columns = plan_.long_columns;
    scale();
    if (long_columns > 0) append_identity();
    sort_columns(group_, orthogonalize(group_, pool_, long_columns > 0 ? m + n : m));

    const Floats values = group_.line(2);
    ordered::Muls(values, group_.line(0), 1 / kNpuScale, group_.pitch());
    ordered::Mul(values, values, unit(), group_.pitch());
    write(s, values, 1, n, false, group_.scratch);
    if (long_columns == 0) return;

    // V takes the place of A, and its own place then holds the table.
    const Rows u{group_.scratch, long_columns * group_.lanes};
    if (long_columns > n) ordered::Duplicate(u.first, 0.0f, m * u.pitch);
    gather_sorted(u, 0, m);
    gather_sorted({group_.matrices, group_.pitch()}, m, n);
    write(short_factor, group_.matrices, n, n, plan_.wide, group_.matrices[n * group_.pitch()]);
    normalize(u);
    complete(u);
    write(long_factor, u.first, m, long_columns, !plan_.wide, group_.matrices);
  }

  // Brings each matrix's largest entry to about kNpuScale, and turns one that holds NaN or inf into
  // zeros. It works on exponent fields, which nothing flushes and no NaN hides from.
  OMF_INLINE void scale() const {
    constexpr int32_t kTop = 255, kExponentStep = 1 << 23, kNanBits = 0x7fc00000;
    const int32_t m = group_.rows, lanes = group_.lanes, pitch = group_.pitch();
    const Words fields = as_words(group_.scratch);
    const Ints exponent = as_ints(group_.scratch), finite = as_ints(group_.line(0));
    const Ints inverse = as_ints(group_.line(1));
    ordered::ShiftLeft(fields, as_words(group_.matrices), uint32_t(1), m * pitch);
    ordered::ShiftRight(fields, fields, uint32_t(24), m * pitch);
    fold<Op::kMax>(exponent, m, pitch);
    fold<Op::kMax>(exponent, group_.columns, lanes);
    spread(group_.scratch, group_.columns, lanes);

    subtract_from(finite, kTop, exponent, pitch);
    ordered::Mins(finite, finite, int32_t(1), pitch);
    subtract_from(as_ints(poison()), 1, finite, lanes);
    ordered::Muls(as_ints(poison()), as_ints(poison()), kNanBits, lanes);
    spread(poison(), plan_.long_columns > 0 ? plan_.long_columns : group_.columns, lanes);

    // The unit and its reciprocal must both be normal.
    ordered::Maxs(exponent, exponent, int32_t(1), pitch);
    ordered::Mins(exponent, exponent, kTop - 2, pitch);
    ordered::Muls(as_ints(unit()), exponent, kExponentStep, pitch);
    subtract_from(inverse, kTop - 1, exponent, pitch);
    ordered::Muls(inverse, inverse, kExponentStep, pitch);

    const Rows a{group_.matrices, pitch};
    apply<Op::kMul, int32_t>(a, a, {group_.line(0), 0}, m, pitch);
    apply<Op::kMul>(a, a, {group_.line(1), 0}, m, pitch);
    ordered::Muls(a.first, a.first, kNpuScale, m * pitch);
  }

  OMF_INLINE static void subtract_from(const Ints& out, int32_t x, const Ints& y, int32_t count) {
    ordered::Muls(out, y, int32_t(-1), count);
    ordered::Adds(out, out, x, count);
  }

  OMF_INLINE void append_identity() const {
    const int32_t pitch = group_.pitch();
    const Floats v = group_.matrices[group_.rows * pitch];
    ordered::Duplicate(v, 0.0f, group_.columns * pitch);
    for (int32_t j = 0; j < group_.columns; ++j) {
      ordered::Duplicate(v[j * pitch + group_.slot(j)], 1.0f, group_.lanes);
    }
  }

  OMF_INLINE void gather_sorted(const Rows& to, int32_t first_row, int32_t rows) const {
    const int32_t pitch = group_.pitch();
    for (int32_t i = 0; i < rows; ++i) {
      ordered::Gather(to.first[i * to.pitch], group_.matrices[(first_row + i) * pitch],
                      as_words(group_.line(1)), uint32_t(0), uint32_t(pitch));
    }
  }

  // Divides columns by their norms and zeroes the negligible ones. Line 2 gets 1 for each column
  // that is now zero, and 0 for the others.
  OMF_INLINE void normalize(const Rows& u) const {
    const int32_t pitch = group_.pitch();
    const Floats norms = group_.line(0), zeros = group_.line(1), missing = group_.line(2);
    const Bits known = as_bits(group_.line(3));
    mark_greater(known, norms, kLeastNorm, pitch);
    choose(norms, known, norms, Limits<float>::kInfinity, pitch);
    apply<Op::kDiv>(u, u, {norms, 0}, group_.rows, pitch);
    ordered::Duplicate(zeros, 0.0f, pitch);
    ordered::Duplicate(missing, 1.0f, u.pitch);
    choose(missing, known, zeros, 1.0f, pitch);
  }

  // The columns are sorted, so the missing ones are the last.
  OMF_INLINE void complete(const Rows& u) const {
    const int32_t lanes = group_.lanes;
    const Floats missing = group_.line(2);
    int32_t j = group_.columns;
    while (j > 0 && any_positive(missing[(j - 1) * lanes], group_.line(3), group_.line(4), lanes)) {
      --j;
    }
    if (j == plan_.long_columns) return;
    const Completion completion(group_, u);
    for (; j < plan_.long_columns; ++j) completion.fill(j, missing[j * lanes]);
  }

  OMF_INLINE void write(GM_ADDR output, const Floats& values, int32_t rows, int32_t columns,
                        bool by_columns, const Floats& table) {
    const Rows x{values, columns * group_.lanes};
    apply<Op::kAdd>(x, x, {poison(), 0}, rows, x.pitch);
    const Transfer::Axis down{rows, x.pitch}, across{columns, group_.lanes};
    transfer_.write(output, first_, count_, values, by_columns ? across : down,
                    by_columns ? down : across, table);
  }

  const Plan plan_;
  Transfer transfer_;
  npu::Pool pool_;
  AscendC::TBuf<AscendC::TPosition::VECCALC> work_;
  Group group_;
  int64_t first_ = 0;
  int32_t count_ = 0;
};

}  // namespace omf::svd
