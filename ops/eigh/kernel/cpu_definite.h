// The quick way for graded matrices that are definite. It is compiled once, for lanes of any width.
#pragma once

namespace omf::op_eigh {

// Row-major squares, one in each of `lanes`.
template <class T>
struct InLanes {
  T* entries;
  int order, lanes;

  T& operator()(int lane, int i, int j) const { return entries[(i * order + j) * lanes + lane]; }
};

// Solves what it can of the lanes whose mark is 1, and makes their marks 0. It leaves the values on
// the diagonal of `a`, and the vectors in rows, unless `vectors` has no entries.
template <class T>
void diagonalize_definite(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use);

}  // namespace omf::op_eigh
