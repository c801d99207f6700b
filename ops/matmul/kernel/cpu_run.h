// Products that lie evenly spaced in memory, which is what each method takes.
#pragma once

#include <cstdint>

namespace omf::op_matmul {

// Strides are in elements, and `step` leads to the next matrix. Along a side of 1, any will do.
template <class T>
struct Matrices {
  T* first;
  int64_t down, across, step;

  Matrices transposed() const { return {first, across, down, step}; }
  Matrices after(int64_t done) const { return {first + done * step, down, across, step}; }
  Matrices in_blocks(int64_t rows, int64_t top) const {
    return {first + top * down, down, across, rows * down};
  }

  // Whether each one is dense and row-major.
  bool are_flat(int64_t rows, int64_t columns) const {
    return (columns == 1 || across == 1) && (rows == 1 || down == columns);
  }
};

// C = A B, where A is m x k and B is k x n. The batch C is dense and row-major.
template <class T>
struct Run {
  int64_t count, m, k, n;
  Matrices<const T> a, b;
  T* c;

  // The transposed products, which for a vector C are the same in memory.
  Run turned() const { return {count, n, k, m, b.transposed(), a.transposed(), c}; }

  // Without the first `done` products.
  Run after(int64_t done) const {
    return {count - done, m, k, n, a.after(done), b.after(done), c + done * m * n};
  }
};

// to = beta addend + alpha A B, in any layout. `to` may be the addend.
template <class T>
struct Update {
  Run<T> products;  // with no C
  Matrices<T> to;
  Matrices<const T> addend = {};  // null if there is none
  T beta = 0, alpha = 1;

  Update part(int64_t begin, int64_t end) const {
    Update rest = *this;
    rest.products.count = end - begin;
    rest.products.a = products.a.after(begin), rest.products.b = products.b.after(begin);
    rest.to = to.after(begin), rest.addend = addend.after(begin);
    return rest;
  }

  // One product with no addend, from row `top` down, as a batch of blocks that share B.
  Update in_blocks(int64_t rows, int64_t top) const {
    Update blocks = *this;
    blocks.products.count = (products.m - top) / rows, blocks.products.m = rows;
    blocks.products.a = products.a.in_blocks(rows, top), blocks.to = to.in_blocks(rows, top);
    return blocks;
  }
};

}  // namespace omf::op_matmul
