// What the quick ways for graded matrices share. Each is compiled once, for lanes of any width.
//
// Each solves what it can of the lanes whose mark is 1, and makes their marks 0. It leaves the
// values on the diagonal of `a`, and the vectors in rows, unless `vectors` has no entries.
#pragma once

namespace omf::op_eigh {

// Row-major squares, one in each of `lanes`.
template <class T>
struct InLanes {
  T* entries;
  int order, lanes;

  T& operator()(int lane, int i, int j) const { return entries[(i * order + j) * lanes + lane]; }
};

template <class T>
void diagonalize_definite(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use);

// With `only_if_sure`, it tries no matrix whose result it might have to discard.
template <class T>
void diagonalize_sorted(const InLanes<T>& a, const InLanes<T>& vectors, T* marks, int in_use,
                        bool only_if_sure);

}  // namespace omf::op_eigh
