// One-sided Jacobi on a single matrix, with a pair of its columns in each lane.
//
// Step t takes the pairs whose numbers add up to t, modulo an even count of columns. Those are an
// antidiagonal of one sweep and another of the sweep before, and share no column. So each column
// meets the others in the order of cpu_one_sided.h, and ends with the same bits at any width.
#pragma once

#include <utility>

#include "omf/matrix/cpu_one_sided.h"

namespace omf::matrix {

// The pairs stand in a ring of seats. Between steps every second partner moves down by one seat.
// Seat k is in register k % registers, so all registers but one move as a whole.
template <class V>
class Ring {
  using T = typename V::Scalar;
  static constexpr int kMaxRegisters = kMaxColumns / (2 * V::kSize);

 public:
  Ring(T* w, T* v, int n)
      : w_(w),
        v_(v),
        n_(n),
        height_(v ? 2 * n : n),
        registers_((n - 1) / (2 * V::kSize) + 1),
        seats_(registers_ * V::kSize) {
    for (int r = 0; r < registers_; ++r) {
      staying_[r] = room_ + 2 * r * (height_ + 1);
      moving_[r] = staying_[r] + height_ + 1;
      T seats[V::kSize];
      for (int lane = 0; lane < V::kSize; ++lane) seats[lane] = T(lane * registers_ + r);
      const V seat = seat_numbers_[r] = V::load(seats);
      staying_[r][height_] = select(seat > T(0), T(2 * seats_) - seat, T(0));
      moving_[r][height_] = seat + T(1);
    }
    for (V* column = room_; column < room_ + 2 * registers_ * (height_ + 1); column += height_ + 1)
      std::fill_n(column, height_, V(T(0)));  // the columns past n stay zero, and never turn
    for_each_entry([](T& stored, V& entry, int lane) { entry.registers[0][lane] = stored; });
  }

  template <class Rule>
  void orthogonalize(const Rule& needs_turning) {
    const int sweep = 2 * seats_, last_sum = 2 * n_ - 3;
    int quiet_steps = 0, next_idle = 0;
    for (int step = 1; step <= last_sum || quiet_steps < sweep; ++step) {
      // At an even step two columns have no partner. They share a seat, and then change sides.
      if (step % 2) next_idle = (next_idle > 0 ? next_idle : seats_) - 1;
      const int idle = step % 2 ? -1 : next_idle;
      quiet_steps = turn(step, idle, needs_turning) ? 0 : quiet_steps + 1;
      move_down();
    }
    for_each_entry([](T& stored, V& entry, int lane) { stored = entry.registers[0][lane]; });
  }

 private:
  template <class Rule>
  OMF_INLINE bool turn(int step, int idle, const Rule& needs_turning) {
    Rotation<V> rotations[kMaxRegisters];
    int turned[kMaxRegisters], count = 0;
    for (int r = 0; r < registers_; ++r) {
      const V *x = staying_[r], *y = moving_[r];
      const ColumnPair<V> found = measure(x, y, n_);
      const V steps_since_first = T(step) - (x[height_] + y[height_]);
      const auto active = needs_turning(found) & ~(seat_numbers_[r] == T(idle)) &
                          (steps_since_first >= T(0)) &
                          (steps_since_first < T(2 * seats_ * kMaxSweeps));
      if (!any(active)) continue;
      const auto in_order = x[height_] < y[height_];
      const ColumnPair<V> pair{select(in_order, found.pp, found.qq),
                               select(in_order, found.qq, found.pp), found.pq};
      const Rotation<V> by = rotation(pair, active);
      rotations[count] = {by.cos, select(in_order, by.sin, -by.sin)};
      turned[count++] = r;
    }
    if (idle >= 0) {  // here it fills the wait for the square roots
      const int r = idle % registers_;
      swap_where(seat_numbers_[r] == T(idle), staying_[r], moving_[r], height_ + 1);
    }
    for (int i = 0; i < count; ++i) {
      rotate_columns(staying_[turned[i]], moving_[turned[i]], height_, rotations[i]);
    }
    return count > 0;
  }

  OMF_INLINE void move_down() {
    V* const first = moving_[0];
    for (int r = 0; r < kMaxRegisters; ++r) {
      if (r < registers_)
        moving_[r] = r + 1 < registers_ ? moving_[(r + 1) % kMaxRegisters] : first;
    }
    const int height = height_;
#pragma GCC unroll 4
    for (int i = 0; i <= height; ++i) {
      const auto x = first[i].registers[0];
      first[i].registers[0] = [&]<int... kLane>(std::integer_sequence<int, kLane...>) {
        return decltype(x){x[(kLane + 1) % V::kSize]...};
      }(std::make_integer_sequence<int, V::kSize>());
    }
  }

  template <class F>
  OMF_INLINE void for_each_entry(const F& move) {
    const int n = n_;
    for (V* column = room_; column < room_ + 2 * registers_ * (height_ + 1);
         column += height_ + 1) {
      for (int lane = 0; lane < V::kSize; ++lane) {
        const int j = int(column[height_].registers[0][lane]);
        if (j >= n) continue;
        for (int i = 0; i < n; ++i) move(w_[j * n + i], column[i], lane);
        for (int i = 0; v_ && i < n; ++i) move(v_[j * n + i], column[n + i], lane);
      }
    }
  }

  T *const w_, *const v_;
  const int n_, height_, registers_, seats_;
  // Each is a column of w, then that of v, and then their number.
  V *staying_[kMaxRegisters], *moving_[kMaxRegisters];
  V seat_numbers_[kMaxRegisters];
  V room_[2 * kMaxRegisters * (2 * kMaxColumns + 1)];
};

// As `orthogonalize`, for one column-major matrix.
template <class T, class Rule>
void orthogonalize_alone(T* w, T* v, int n, const Rule& needs_turning) {
  using Widest = BatchLanes<T>;
  if (n > Widest::kSize) return Ring<Widest>(w, v, n).orthogonalize(needs_turning);
  Ring<SolverLanes<T>>(w, v, n).orthogonalize(needs_turning);
}

// Puts `count` values into one lane of `to`. The lanes past those `in_use` repeat the last.
template <class V, class T>
void set_lane(V* to, const T* values, int count, int lane, int in_use) {
  T marks[V::kSize] = {};
  std::fill(marks + lane, marks + (lane + 1 < in_use ? lane + 1 : V::kSize), T(1));
  const auto here = V::load(marks) > T(0);
  for (int i = 0; i < count; ++i) to[i] = select(here, values[i], to[i]);
}

template <class V, class Rule>
OMF_SELDOM void orthogonalize_in_turn(V* w, V* v, int n, int in_use, const Rule& needs_turning) {
  typename V::Scalar own_w[kMaxColumns * kMaxColumns], own_v[kMaxColumns * kMaxColumns];
  for (int lane = 0; lane < in_use; ++lane) {
    for (int i = 0; i < n * n; ++i) own_w[i] = lane_of(w[i], lane);
    for (int i = 0; v && i < n * n; ++i) own_v[i] = lane_of(v[i], lane);
    orthogonalize_alone(own_w, v ? own_v : nullptr, n, needs_turning);
    set_lane(w, own_w, n * n, lane, in_use);
    if (v) set_lane(v, own_v, n * n, lane, in_use);
  }
}

// Whether this many matrices take less time one after another than side by side.
constexpr bool is_quicker_in_turn(int n, int count) { return n >= 4 + 8 * count; }

// As `orthogonalize`, by the quicker way for a group with this many matrices.
template <class V, class Size, class Rule>
OMF_INLINE void orthogonalize_group(V* w, V* v, Size n, int in_use, const Rule& needs_turning) {
  if constexpr (std::is_integral_v<Size>) {
    if (is_quicker_in_turn(n, in_use)) return orthogonalize_in_turn(w, v, n, in_use, needs_turning);
  }
  orthogonalize(w, v, n, needs_turning);
}

}  // namespace omf::matrix
