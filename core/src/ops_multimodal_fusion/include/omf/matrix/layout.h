// Shapes and strides of a call's tensors, for the bindings of both devices.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "omf/matrix/task.h"
#include "omf/shapes.h"

namespace omf::matrix {

// One problem's part of a tensor: which of its last dimensions, and how the solver sees them.
enum class View { kVector, kMatrix, kTransposed };

constexpr int rank_of(View view) { return view == View::kVector ? 1 : 2; }

template <class Tensor>
std::span<const int64_t> batch_sizes(const Tensor& tensor, View view = View::kMatrix) {
  return {tensor.sizes().data(), size_t(tensor.dim() - rank_of(view))};
}

template <class Tensor>
Operand operand_of(const Tensor& tensor, View view, Element type) {
  const auto sizes = tensor.sizes(), strides = tensor.strides();
  const size_t last = sizes.size() - 1;
  if (view == View::kVector) return {int32_t(sizes[last]), 1, strides[last], 1, type};
  const size_t i = last - (view == View::kMatrix), j = last - (view != View::kMatrix);
  return {int32_t(sizes[i]), int32_t(sizes[j]), strides[i], strides[j], type};
}

// What a result holds: the inputs' type, that of their real parts, int32 or int64.
enum class Entries { kSame, kReal, kInt, kLong };

// One problem's part of a dense result.
struct Form {
  int rank;
  int64_t rows = 1, columns = 1;
  bool by_rows = false;
  bool is_transposed = false;  // whether the solver gives its transpose
  // Whether the last batch dimension is innermost, as in torch's solved vectors.
  bool is_interleaved = false;
  Entries entries = Entries::kSame;
  int64_t padding = 0;  // unused entries after each column

  Form with(bool row_major, bool transposed, bool interleaved, Entries kind) const {
    return {rank, rows, columns, row_major, transposed && rank == 2, interleaved, kind};
  }

  Form padded_to(int64_t height) const {
    return {rank, rows, columns, by_rows, is_transposed, is_interleaved, entries, height - rows};
  }

  bool holds_integers() const { return entries == Entries::kInt || entries == Entries::kLong; }
  int64_t size() const { return (rows + padding) * columns; }
  int64_t down() const { return by_rows ? columns : 1; }
  int64_t across() const { return by_rows ? 1 : rows + padding; }

  Operand operand(Element of_floats) const {
    const Element type = holds_integers() ? Element::kInt32 : of_floats;
    if (is_transposed) return {int32_t(columns), int32_t(rows), across(), down(), type};
    return {int32_t(rows), int32_t(columns), down(), across(), type};
  }
};

constexpr Form kNothing{-1, 0, 0};  // shape (0,) whatever the batch: a result not asked for

struct Layout {
  std::vector<int64_t> sizes, strides;
};

inline void lay_out(Layout& layout, std::span<const int64_t> batch, const Form& form) {
  if (form.rank < 0) {
    layout = {{0}, {1}};
    return;
  }
  layout.sizes.resize(batch.size() + form.rank);
  layout.strides.resize(batch.size() + form.rank);
  std::ranges::copy(batch, layout.sizes.begin());
  for (int d = 0; d < form.rank; ++d) {
    layout.sizes[batch.size() + d] = d == 0 ? form.rows : form.columns;
    layout.strides[batch.size() + d] = d == 0 ? form.down() : form.across();
  }
  uint64_t step = form.size();  // unsigned: a shape that overflows is refused later
  for (size_t d = batch.size(); d-- > 0;) layout.strides[d] = std::exchange(step, step * batch[d]);
  if (form.is_interleaved && !batch.empty()) {
    layout.strides[batch.size() - 1] = 1;
    for (int d = 0; d < form.rank; ++d) layout.strides[batch.size() + d] *= batch.back();
  }
}

inline Layout layout_of(std::span<const int64_t> batch, const Form& form) {
  Layout layout;
  lay_out(layout, batch, form);
  return layout;
}

}  // namespace omf::matrix
