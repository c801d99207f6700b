// Runs a declared kernel from standard input to standard output. Arguments: its index, the Element,
// the count, the number of operands, then the whole and the real value of each scalar.
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "omf/engine/cpu_work.h"

int main(int argc, char** argv) {
  using namespace omf::engine;
  if (argc < 5 || argc % 2 == 0 || argc > 5 + 2 * kMaxScalars) return 2;
  const auto type = omf::Element(std::atoi(argv[2]));
  const int64_t count = std::atoll(argv[3]), bytes = count * omf::size_of(type);
  Scalar scalars[kMaxScalars]{};
  for (int i = 5; i < argc; i += 2) {
    scalars[(i - 5) / 2] = {std::atoll(argv[i]), std::atof(argv[i + 1])};
  }
  Work work{};
  work.operands = std::atoi(argv[4]);
  std::vector<char> in(work.operands * bytes), out(bytes);
  if (std::fread(in.data(), 1, in.size(), stdin) != in.size()) return 1;
  work.first = {type, count, {}, out.data(), scalars};
  for (int i = 0; i < work.operands; ++i) work.first.operands[i] = in.data() + i * bytes;
  kCpuKernels[std::atoi(argv[1])](work, 0, count);
  return std::fwrite(out.data(), 1, out.size(), stdout) != out.size();
}
