// Runs the Jacobi kernels of the operator OMF_OPERATOR on row-major matrices from standard input,
// and writes U, S and Vh. Arguments: the bytes of an element, the count, m, n, full_matrices.
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "kernel/cpu_batch.h"

namespace {

using namespace omf::OMF_OPERATOR;

template <class T>
bool put(const std::vector<T>& values) {
  return std::fwrite(values.data(), sizeof(T), values.size(), stdout) == values.size();
}

template <class T, class Real = T>
bool run(Batch batch, int64_t count, void (*solve)(const Batch&, int64_t, int64_t)) {
  std::vector<T> a(count * batch.m * batch.n), u(count * batch.m * batch.u_columns()),
      vh(count * batch.vh_rows() * batch.n);
  std::vector<Real> s(count * batch.rank());
  if (std::fread(a.data(), sizeof(T), a.size(), stdin) != a.size()) return false;
  batch.a = a.data();
  batch.u = u.data();
  batch.s = s.data();
  batch.vh = vh.data();
  solve(batch, 0, count);
  return put(u) && put(s) && put(vh);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  const int64_t bytes = std::atoi(argv[1]), count = std::atoll(argv[2]);
  Batch batch{};
  batch.m = std::atoll(argv[3]);
  batch.n = batch.row_stride = std::atoll(argv[4]);
  batch.column_stride = 1;
  batch.dimensions = {{count, batch.m * batch.n}};
  batch.full_matrices = std::atoi(argv[5]) != 0;
  if (bytes == 4) return !run<float>(batch, count, jacobi<float>);
  if (bytes == 8) return !run<double>(batch, count, jacobi<double>);
  return !run<std::complex<double>, double>(batch, count, complex_jacobi);
}
