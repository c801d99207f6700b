// What every binding works out about shapes, strides and scalars.
#pragma once

#include <algorithm>
#include <cstdio>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "omf/elementwise/signature.h"

namespace omf::engine {

using Shape = std::span<const int64_t>;

// A caller's mistake. what() does not name the operator.
struct Invalid : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

inline std::string text_of(Shape values) {
  std::string joined;
  for (const int64_t value : values) joined += (joined.empty() ? "" : ", ") + std::to_string(value);
  return "(" + joined + (values.size() == 1 ? ",)" : ")");
}

// Widens `shape` to take in `sizes`. False if they do not broadcast.
inline bool broadcast_into(std::vector<int64_t>& shape, Shape sizes) {
  if (sizes.size() > shape.size()) shape.insert(shape.begin(), sizes.size() - shape.size(), 1);
  int64_t* size = shape.data() + shape.size() - sizes.size();
  for (const int64_t given : sizes) {
    if (*size == 1) *size = given;
    if (given != *size++ && given != 1) return false;
  }
  return true;
}

inline std::vector<int64_t> broadcast(std::span<const Shape> shapes) {
  std::vector<int64_t> result;
  for (const Shape shape : shapes) {
    if (broadcast_into(result, shape)) continue;
    std::string all;
    for (const Shape each : shapes) all += (all.empty() ? "" : " and ") + text_of(each);
    throw Invalid("takes shapes that broadcast, got " + all);
  }
  return result;
}

inline void check_output_shape(Shape given, Shape expected) {
  if (std::ranges::equal(given, expected)) return;
  throw Invalid("the output's shape must be " + text_of(expected) + ", got " + text_of(given));
}

// An operand's stride along dimension d of a result of rank `rank`: 0 where it is broadcast.
inline int64_t broadcast_stride(Shape sizes, Shape strides, size_t d, size_t rank) {
  if (d + sizes.size() < rank) return 0;
  const size_t own = d + sizes.size() - rank;
  return sizes[own] == 1 ? 0 : strides[own];
}

inline bool has_one_element_in_memory(Shape sizes, Shape strides) {
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != 1 && strides[d] != 0) return false;
  }
  return true;
}

inline std::vector<int64_t> contiguous_strides(Shape sizes) {
  std::vector<int64_t> strides(sizes.size());
  uint64_t step = 1;  // unsigned: a shape that overflows is refused when it is allocated
  for (size_t d = sizes.size(); d-- > 0; step *= std::max<int64_t>(sizes[d], 1)) strides[d] = step;
  return strides;
}

// The strides that `torch.empty_like` gives for a tensor with gaps: its dimensions keep their order
// in memory, and expanded ones, which have none, keep their places.
inline std::vector<int64_t> dense_strides(Shape sizes, Shape strides) {
  std::vector<size_t> places, order(sizes.size());
  for (size_t k = 0; k < order.size(); ++k) {
    order[k] = order.size() - 1 - k;
    if (strides[order[k]] != 0) places.push_back(k);
  }
  std::vector<size_t> sorted;
  for (const size_t k : places) sorted.push_back(order[k]);
  std::ranges::stable_sort(sorted, {}, [&](size_t d) { return std::pair(strides[d], sizes[d]); });
  for (size_t k = 0; k < places.size(); ++k) order[places[k]] = sorted[k];

  std::vector<int64_t> result(sizes.size());
  uint64_t step = 1;
  for (const size_t d : order)
    result[d] = std::exchange(step, step * std::max<int64_t>(sizes[d], 1));
  return result;
}

// NaN passes, as it does in a lane.
inline void check_scalars(const Signature& signature, const Scalar* scalars) {
  for (int i = 0; i < signature.scalars; ++i) {
    const Parameter& parameter = signature.parameters[i];
    const double value = parameter.is_integer ? double(scalars[i].integer) : scalars[i].real;
    if (!(value < parameter.min || value > parameter.max)) continue;
    char range[128];
    std::snprintf(range, sizeof range, " must be from %.15g to %.15g, got %.15g", parameter.min,
                  parameter.max, value);
    throw Invalid(parameter.name + std::string(range));
  }
}

}  // namespace omf::engine
