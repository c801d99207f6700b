// The CPU's operations on rows. rotation.h says what each does.
#pragma once

#include "declared/names.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_eigh {

using matrix::CpuBlock;

// Two rows at a time share the loads of x and y.
template <class V>
OMF_INLINE void subtract_both_outers(const CpuBlock<V> a, const CpuBlock<V> x,
                                     const CpuBlock<V> y) {
  const auto take_rows = [&]<int kCount>(int32_t top) __attribute__((always_inline)) {
    V of_x[kCount], of_y[kCount];
    for (int i = 0; i < kCount; ++i) of_x[i] = -x(0, top + i), of_y[i] = -y(0, top + i);
    for (int32_t j = 0; j < a.columns; ++j) {
      const V xj = x(0, j), yj = y(0, j);
      for (int i = 0; i < kCount; ++i) {
        a.set(top + i, j, fma(of_y[i], xj, fma(of_x[i], yj, a(top + i, j))));
      }
    }
  };
  if (a.rows % 2) take_rows.template operator()<1>(0);
  for (int32_t i = a.rows % 2; i < a.rows; i += 2) take_rows.template operator()<2>(i);
}

template <class V, int kOrder>
OMF_INLINE bool is_alone(const matrix::CpuGroup<V, kOrder>& group) {
  return kOrder == 0 && group.count() == 1;
}

// A matrix that is alone fills every lane, and so does each number found from it. Its rows are
// therefore mixed just as well with their entries side by side in the lanes.
template <class Group, class V>
OMF_INLINE CpuBlock<V> pack_rows(const Group& group, const CpuBlock<V> a) {
  if (!is_alone(group) || a.columns < 8) return a;
  const CpuBlock<V> packed = a.part(0, 0, a.rows, (a.columns - 1) / V::kSize + 1);
  typename V::Scalar row[kMaxOrder + V::kSize] = {};
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < a.columns; ++j) row[j] = a(i, j).registers[0][0];
    for (int32_t j = 0; j < packed.columns; ++j) packed.set(i, j, V::load(row + j * V::kSize));
  }
  return packed;
}

template <class V>
OMF_INLINE void unpack_rows(const CpuBlock<V> packed, const CpuBlock<V> a) {
  if (packed.columns == a.columns) return;
  typename V::Scalar row[kMaxOrder + V::kSize];
  for (int32_t i = 0; i < a.rows; ++i) {
    for (int32_t j = 0; j < packed.columns; ++j) packed(i, j).store(row + j * V::kSize);
    for (int32_t j = 0; j < a.columns; ++j) a.set(i, j, V(row[j]));
  }
}

// The large corners of a matrix that is alone are kept with their rows packed. Only the first row
// of each, which the next reflection is made from, and the last entry go back to the block.
template <class V>
class Corners {
  using T = typename V::Scalar;
  using B = CpuBlock<V>;
  static constexpr int32_t kWidth = (kMaxOrder - 1) / V::kSize + 1, kLeastOrder = 12;

 public:
  template <class Group>
  OMF_INLINE Corners(const Group& group, const B a)
      : n_(a.rows), is_packed_(is_alone(group) && a.rows >= kLeastOrder) {
    for (int32_t i = 0; is_packed_ && i < n_; ++i) pack(a.row(i), packed_[i]);
  }

  OMF_INLINE void weigh(const B w, const B v, const B corner) {
    is_packed_ ? weigh_packed(w, v) : weigh_rows(w, v, corner);
  }
  OMF_INLINE void subtract(const B corner, const B v, const B w) {
    is_packed_ ? subtract_packed(corner, v, w) : subtract_both_outers(corner, v, w);
  }

 private:
  OMF_SELDOM void weigh_packed(const B w, const B v) {
    const int32_t top = n_ - v.columns, first = top / V::kSize, width = end() - first;
    V sums[kWidth];
    weigh_rows(B{{sums + first}, 1, width, 0, 1}, v,
               B{{packed_[top] + first}, v.columns, width, kWidth, 1});
    unpack(sums, w);
  }

  OMF_SELDOM void subtract_packed(const B corner, const B v, const B w) {
    const int32_t top = n_ - v.columns;
    V x[kWidth], y[kWidth];
    pack(v, x), pack(w, y);
    for (int32_t j = top / V::kSize; j < end(); ++j) {
      const V xj = -x[j], yj = -y[j];
      for (int32_t i = 0; i < v.columns; ++i) {
        V& entry = packed_[top + i][j];
        entry = fma(w(0, i), xj, fma(v(0, i), yj, entry));
      }
    }
    unpack(packed_[top], corner.row(0));
    unpack(packed_[n_ - 1], corner.part(v.columns - 1, v.columns - 1, 1, 1));
  }

  int32_t end() const { return (n_ - 1) / V::kSize + 1; }

  // `row` is the right end of a whole one.
  OMF_INLINE void pack(const B row, V* to) const {
    std::fill_n(to, kWidth, V(T(0)));
    T* const entries = reinterpret_cast<T*>(to) + n_ - row.columns;
    for (int32_t j = 0; j < row.columns; ++j) entries[j] = row(0, j).registers[0][0];
  }
  OMF_INLINE void unpack(const V* from, const B row) const {
    const T* const entries = reinterpret_cast<const T*>(from) + n_ - row.columns;
    for (int32_t j = 0; j < row.columns; ++j) row.set(0, j, V(entries[j]));
  }

  const int32_t n_;
  const bool is_packed_;
  V packed_[kMaxOrder][kWidth];
};

}  // namespace omf::op_eigh
