// The CPU's methods, and how those that take one matrix at a time see it.
#pragma once

#include <complex>

#include "kernel/choice.h"
#include "omf/matrix/cpu_group.h"

namespace omf::op_svd {

using matrix::CpuTask, matrix::Orders, matrix::Strided, matrix::Tag, matrix::Workspace;

// The factors have no data if only the values are wanted.
template <class T>
struct Problem {
  using Real = decltype(std::abs(T()));
  Strided<const T> a;
  Real* s;
  Strided<T> long_factor, short_factor;
};

template <class T>
Problem<T> problem_at(const CpuTask& batch, int64_t index) {
  return {batch.input<T>(in::kA, index),
          batch.output<typename Problem<T>::Real>(out::kS, index).data,
          batch.output<T>(long_factor_of(batch.task), index),
          batch.output<T>(short_factor_of(batch.task), index)};
}

// These pick the method and its lanes, in place of the engine's own.
void solve_batch(Tag<Solver>, Orders<>, const CpuTask& batch, int64_t begin, int64_t end);
void solve_batch(Tag<NearestRotation>, Orders<>, const CpuTask& batch, int64_t begin, int64_t end);

template <class T>
void solve_long(const CpuTask& batch, int64_t begin, int64_t end);
void solve_complex(const CpuTask& batch, int64_t begin, int64_t end);
template <class T>
void solve_by_lapack(const CpuTask& batch, int64_t begin, int64_t end);

// The Jacobi solvers pick this themselves, by the rule in cpu_graded.h.
void solve_graded(const Problem<float>& problem);
void solve_graded(const Problem<double>& problem);
void solve_graded(const Problem<std::complex<double>>& problem);

}  // namespace omf::op_svd
