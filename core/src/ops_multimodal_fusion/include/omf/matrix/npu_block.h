// The NPU's operations on blocks. block.h says what each does. An entry is a run of `lanes` floats,
// and one instruction takes a whole line of entries.
#pragma once

#include "omf/matrix/block.h"
#include "omf/matrix/npu_rows.h"

#define OMF_SELDOM OMF_INLINE  // the compiler synchronises only calls that are inline

namespace omf::matrix {

using npu::Tile;

// One core's memory.
struct Buffers {
  npu::Pool& pool;
  Floats blocks;
  Floats scratch;  // any operation on blocks may overwrite it
  int32_t lanes;
  int32_t scratch_entries = kMaxGathered;  // three lines at least, but perhaps no whole matrix
  Counter counter{};
};

struct NpuPlace {
  using Value = Tile;
  const Buffers* buffers;
  int32_t entry;

  OMF_INLINE NpuPlace operator+(int32_t entries) const { return {buffers, entry + entries}; }
  OMF_INLINE Floats floats() const { return buffers->blocks[entry * buffers->lanes]; }
  OMF_INLINE Tile load() const {
    const Tile value(buffers->pool);
    copy(value.data(), floats(), buffers->lanes);
    return value;
  }
  OMF_INLINE void store(const Tile& value) const { copy(floats(), value.data(), buffers->lanes); }
};

using NpuBlock = Block<NpuPlace>;

OMF_INLINE Tile exponent_of(const Tile& x) {
  const Tile field(x.pool());
  const auto count = uint32_t(x.count());
  ordered::ShiftLeft(field.data<uint32_t>(), x.data<uint32_t>(), uint32_t(1), x.count());
  ordered::ShiftRight(field.data<uint32_t>(), field.data<uint32_t>(), uint32_t(24), x.count());
  ordered::Cast(field.data(), field.data<int32_t>(), AscendC::RoundMode::CAST_RINT, count);
  ordered::Adds(field.data(), field.data(), -127.0f, x.count());
  return field;
}

OMF_INLINE Tile two_to(const Tile& exponent) {
  const Tile field = exponent + 127.0f;
  ordered::Cast(field.data<int32_t>(), field.data(), AscendC::RoundMode::CAST_RINT,
                uint32_t(field.count()));
  ordered::ShiftLeft(field.data<uint32_t>(), field.data<uint32_t>(), uint32_t(23), field.count());
  return field;
}

namespace detail {

OMF_INLINE bool is_empty(const NpuBlock& a) { return a.rows <= 0 || a.columns <= 0; }
OMF_INLINE int32_t lanes_of(const NpuBlock& a) { return a.first.buffers->lanes; }
OMF_INLINE Floats scratch_of(const NpuBlock& a) { return a.first.buffers->scratch; }
OMF_INLINE int32_t lines_in_scratch(const NpuBlock& a, int32_t length) {
  const int32_t entries = a.first.buffers->scratch_entries;
  return length > 0 && length < entries ? entries / length : 1;
}

// Each row takes an instruction, so the longer side should run across.
OMF_INLINE NpuBlock laid_flat(const NpuBlock& a) { return a.rows > a.columns ? a.transposed() : a; }

OMF_INLINE Rows entries_of_row(const NpuBlock& a, int32_t i) {
  return {a.place(i).floats(), a.across * lanes_of(a)};
}

template <Op kOp>
OMF_INLINE void apply_to_entries(const NpuBlock& block, const Tile& value) {
  const NpuBlock a = laid_flat(block);
  for (int32_t i = 0; !is_empty(a) && i < a.rows; ++i) {
    const Rows row = entries_of_row(a, i);
    apply<kOp>(row, row, {value.data(), 0}, a.columns, lanes_of(a));
  }
}

}  // namespace detail

OMF_INLINE void fill(const NpuBlock& block, float value) {
  const NpuBlock a = detail::laid_flat(block);
  if (detail::is_empty(a)) return;
  const Floats one_entry = detail::scratch_of(a);
  const int32_t lanes = detail::lanes_of(a);
  ordered::Duplicate(one_entry, value, lanes);
  for (int32_t i = 0; i < a.rows; ++i) {
    copy(detail::entries_of_row(a, i), {one_entry, 0}, a.columns, lanes);
  }
}

OMF_INLINE void copy(const NpuBlock& to, const NpuBlock& from) {
  const NpuBlock a = detail::laid_flat(to), b = detail::laid_flat(from);
  for (int32_t i = 0; !detail::is_empty(a) && i < a.rows; ++i) {
    copy(detail::entries_of_row(a, i), detail::entries_of_row(b, i), a.columns,
         detail::lanes_of(a));
  }
}

OMF_INLINE void add(const NpuBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kAdd>(a, value);
}

OMF_INLINE void multiply(const NpuBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kMul>(a, value);
}

OMF_INLINE void divide(const NpuBlock& a, const Tile& value) {
  detail::apply_to_entries<Op::kDiv>(a, value);
}

OMF_INLINE void subtract_outer(const NpuBlock& block, const NpuBlock& column, const NpuBlock& row) {
  if (detail::is_empty(block)) return;
  const bool turned = block.rows > block.columns;
  const NpuBlock a = detail::laid_flat(block), weights = turned ? row.transposed() : column;
  const int32_t lanes = detail::lanes_of(a);
  const Rows negated{detail::scratch_of(a), lanes};
  copy(negated, detail::entries_of_row(turned ? column.transposed() : row, 0), a.columns, lanes);
  ordered::Muls(negated.first, negated.first, -1.0f, a.columns * lanes);
  for (int32_t i = 0; i < a.rows; ++i) {
    apply<Op::kAddProduct>(detail::entries_of_row(a, i), negated, {weights.place(i).floats(), 0},
                           a.columns, lanes);
  }
}

OMF_INLINE bool prefers_outer_products(const NpuBlock&) { return true; }

OMF_INLINE void add_product(const NpuBlock& c, const NpuBlock& a, const NpuBlock& b) {
  if (detail::is_empty(c)) return;
  const bool turns = c.rows > c.columns;
  const NpuBlock to = detail::laid_flat(c), left = turns ? b.transposed() : a;
  const NpuBlock right = turns ? a.transposed() : b;
  for (int32_t i = 0; i < to.rows; ++i) {
    for (int32_t k = 0; k < left.columns; ++k) {
      apply<Op::kAddProduct>(detail::entries_of_row(to, i), detail::entries_of_row(right, k),
                             {left.place(i, k).floats(), 0}, to.columns, detail::lanes_of(to));
    }
  }
}

OMF_INLINE void subtract_product(const NpuBlock& c, const NpuBlock& a, const NpuBlock& b) {
  for (int32_t k = 0; k < a.columns; ++k) subtract_outer(c, a.column(k), b.row(k));
}

OMF_INLINE Tile dot(const NpuBlock& x, const NpuBlock& y) {
  const int32_t lanes = detail::lanes_of(x);
  const Floats terms = detail::scratch_of(x);
  apply<Op::kMul>({terms, lanes}, detail::entries_of_row(x, 0), detail::entries_of_row(y, 0),
                  x.columns, lanes);
  fold<Op::kAdd>(terms, x.columns, lanes);
  const Tile sum(x.first.buffers->pool);
  copy(sum.data(), terms, lanes);
  return sum;
}

OMF_INLINE void weigh_rows(const NpuBlock& y, const NpuBlock& x, const NpuBlock& a) {
  const int32_t lanes = detail::lanes_of(a), fitting = detail::lines_in_scratch(a, a.rows);
  const Floats terms = detail::scratch_of(a);
  for (int32_t left = 0; left < a.columns; left += fitting) {
    const int32_t columns = a.columns - left < fitting ? a.columns - left : fitting;
    const NpuBlock strip = a.right_of(left - 1);
    for (int32_t i = 0; a.rows <= a.columns && i < a.rows; ++i) {
      apply<Op::kMul>({terms[i * columns * lanes], lanes}, detail::entries_of_row(strip, i),
                      {x.place(0, i).floats(), 0}, columns, lanes);
    }
    for (int32_t j = 0; a.rows > a.columns && j < columns; ++j) {  // the same in fewer calls
      apply<Op::kMul>({terms[j * lanes], columns * lanes},
                      detail::entries_of_row(strip.transposed(), j), detail::entries_of_row(x, 0),
                      a.rows, lanes);
    }
    fold<Op::kAdd>(terms, a.rows, columns * lanes);
    copy(detail::entries_of_row(y.right_of(left - 1), 0), {terms, lanes}, columns, lanes);
  }
}

OMF_INLINE Tile largest(const NpuBlock& block) {
  const NpuBlock a = detail::laid_flat(block);
  const Floats sizes = detail::scratch_of(a);
  const int32_t lanes = detail::lanes_of(a), fitting = detail::lines_in_scratch(a, a.columns);
  const Tile result(a.first.buffers->pool);
  for (int32_t top = 0; top < a.rows; top += fitting) {
    const int32_t rows = a.rows - top < fitting ? a.rows - top : fitting;
    for (int32_t i = 0; i < rows; ++i) {
      copy({sizes[i * a.columns * lanes], lanes}, detail::entries_of_row(a, top + i), a.columns,
           lanes);
    }
    ordered::Abs(sizes, sizes, rows * a.columns * lanes);
    fold<Op::kMax>(sizes, rows * a.columns, lanes);
    if (top > 0) ordered::Max(sizes, sizes, result.data(), lanes);
    copy(result.data(), sizes, lanes);
  }
  return result;
}

OMF_INLINE void swap_rows(const NpuBlock& a, int32_t k, const Tile& other, int32_t first) {
  if (a.columns <= 0 || first >= a.rows) return;
  const int32_t lanes = detail::lanes_of(a), width = a.columns * lanes;
  const Bits chosen = as_bits(detail::scratch_of(a));
  const Floats old = detail::scratch_of(a)[width], row_k = a.place(k).floats();
  const Floats others = old[width];  // last, because Compare reads past it
  copy({others, lanes}, {other.data(), 0}, a.columns, lanes);
  copy(old, row_k, width);
  for (int32_t i = first; i < a.rows; ++i) {
    if (i == k) continue;
    const Floats row = a.place(i).floats();
    ordered::CompareScalar(chosen, others, float(i), AscendC::CMPMODE::EQ, whole_repeats(width));
    choose(row_k, chosen, row, row_k, width);
    choose(row, chosen, old, row, width);
  }
}

}  // namespace omf::matrix
